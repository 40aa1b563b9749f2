"""Texts as the vectors of the `embedding` scorer."""

from collections.abc import Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from hf_storal.inference.engine.speed import speed_up
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models.batching import collate
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS
from hf_storal.models.scorer_embedding import Embedding, story_vectors

ANY_CANDIDATE = "a"  # the scorer lays out no story without one


class Embedder:
    """Each text goes through alone and in float32, so that its vector is the same wherever it is asked for."""

    def __init__(
        self, name: str, device: torch.device | str = "cpu", token: str | None = None, revision: str | None = None
    ) -> None:
        backbone = Backbone(name, revision, token)
        self.name, self.processor = name, backbone.processor(Embedding.name)
        with torch.random.fork_rng(devices=[]):  # parts that it lacks start at random, and must not move a seed
            self.model = backbone.choice_model(Embedding.name).eval()
        speed_up(self.model)
        self.model.to(device)

    def check_coverage(self, texts: Sequence[str]) -> None:
        self.processor.vocabulary.check_coverage(texts[:: len(texts) // COVERAGE_ROWS + 1], f"retriever {self.name}")

    @torch.no_grad()
    def vector(self, text: str) -> Tensor:
        examples, _ = self.processor.encode([text], [[ANY_CANDIDATE]], source=self.name, independent=True)
        batch = collate(examples, self.processor.layouts.pad)
        return story_vectors(self.model, {key: value.to(self.model.device) for key, value in batch.items()})[0].cpu()

    def vectors(self, texts: Sequence[str]) -> dict[str, Tensor]:
        distinct = tqdm(dict.fromkeys(texts), desc="embedding", leave=False, disable=None, delay=2, mininterval=2)
        return {text: self.vector(text) for text in distinct}
