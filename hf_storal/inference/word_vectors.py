"""A rough likeness of story and morals from a model's own table of words, with no pass through its layers."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from hf_storal.models.texts import tidy


class WordVectors:
    """A text is the mean of its distinct tokens' vectors, in which those that are rare in the bank count most.

    Like any score on a bank, a cosine loses its mean on the `references`.
    """

    def __init__(self, table: Tensor, vocabulary: Any, morals: Sequence[str], references: Sequence[str]) -> None:
        self.table, self.vocabulary = table.detach(), vocabulary
        self.centre = self.table.float().mean(0)
        bank, others = self.tokens(morals), self.tokens(references)
        uses = torch.tensor([token for text in bank + others for token in text]).bincount(minlength=len(table))
        self.rarity = ((len(bank + others) + 1) / (uses + 1)).log()
        vectors = self.vectors(bank)
        self.bank = nn.functional.normalize(vectors - vectors.mean(0))
        self.usual = nn.functional.normalize(self.vectors(others)).mean(0)

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        return [sorted(set(ids)) for ids in self.vocabulary.encode(list(map(tidy, texts)))]

    def vectors(self, texts: list[list[int]]) -> Tensor:
        tokens = torch.tensor([token for text in texts for token in text], dtype=torch.long)
        used, places = tokens.unique(return_inverse=True)
        rows = nn.functional.normalize(self.table[used].float() - self.centre).cpu() * self.rarity[used, None]
        return nn.functional.embedding_bag(places, rows, torch.tensor([0, *accumulate(map(len, texts[:-1]))]))

    def cosines(self, story: str) -> Tensor:
        return self.bank @ (nn.functional.normalize(self.vectors(self.tokens([story])))[0] - self.usual)
