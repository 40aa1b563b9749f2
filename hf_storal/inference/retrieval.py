"""An index of training texts, which adds words from the nearest ones' hints to a model's input."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from hf_storal.errors import UserError
from hf_storal.inference.embedder import Embedder
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.hub_files import INDEX_TEXTS_FILE, optional_file
from hf_storal.models import ModelError
from hf_storal.models.texts import is_chinese, tidy
from hf_storal.store.records import reading_record, write_record
from hf_storal.store.replacing import replacing
from hf_storal.text.hints import hint_words, with_hint

logger = logging.getLogger(__name__)

INDEX_FILES = TEXTS_FILE, VECTORS_FILE = INDEX_TEXTS_FILE, "retrieval_index.safetensors"
STORED = ("retriever", "neighbours", "max_words", "keys", "hints", "tales", "joins_prompt")
MAX_WORDS = 64
VECTOR_TOLERANCE = 1e-3
NO_INDEX = (
    "was trained with retrieval, and its index is missing, so it reads no hints and its results will differ; "
    "an index is pushed only with --push_index"
)


@dataclass(eq=False)
class RetrievalIndex:
    """Pairs of a key and a hint, such as a story and its moral. `build` or `load` makes one.

    A text's hint depends on the text and the index alone, and never comes from the text itself, from a retelling of
    it, or from a key in the other language. An index with no keys stands for a missing one, and adds nothing.

    Args:
        retriever: The Hub id or folder of the model that embeds the texts.
        neighbours: How many keys give their hints to a text.
        max_words: The most words that are added to a text.
        keys: The texts that are searched.
        hints: For each key, the text whose content words it gives.
        tales: For each key, a number that it shares with its retellings.
        vectors: [keys, size], each of length 1.
        device: Where the retriever runs. It is loaded for the first text that is no key.
        token: For a retriever that is private on the Hub.
        joins_prompt: Whether the vectors are sentence-transformers' own. Earlier releases read some models otherwise.

    Example:
        ```python
        index = RetrievalIndex.build(stories, morals, "sentence-transformers/all-mpnet-base-v2", neighbours=10)
        index.add_hints(["A hare slept, and lost the race."])
        ```
    """

    retriever: str = ""
    neighbours: int = 0
    max_words: int = MAX_WORDS
    keys: list[str] = field(default_factory=list, repr=False)
    hints: list[str] = field(default_factory=list, repr=False)
    tales: list[int] = field(default_factory=list, repr=False)
    vectors: Tensor = field(default_factory=lambda: torch.empty(0, 0), repr=False)
    device: torch.device | str = "cpu"
    token: str | None = field(default=None, repr=False)
    joins_prompt: bool = False

    def __post_init__(self) -> None:
        self._places = {key: place for place, key in enumerate(self.keys)}
        self._is_chinese = np.array(list(map(is_chinese, self.keys)), dtype=bool)
        # Training asks for the keys each epoch, and a bank for one story many times over.
        self._hinted_keys: dict[str, str] = {}
        self._hinted_last: dict[str, str] = {}

    @classmethod
    def build(
        cls,
        keys: Sequence[str],
        hints: Sequence[str],
        retriever: str,
        neighbours: int,
        *,
        stories: Sequence[str] | None = None,
        max_words: int = MAX_WORDS,
        device: torch.device | str = "cpu",
        token: str | None = None,
    ) -> Self:
        """Where the keys are not the rows' stories, `stories` tells which rows are retellings of each other."""
        from hf_storal.text.retellings import retelling_groups  # scipy is slow to import

        rows = [list(map(tidy, row)) for row in zip(keys, hints, keys if stories is None else stories, strict=True)]
        if not (rows := [row for row in rows if row[0]]):
            raise UserError("retrieve needs training texts to search, and these are all empty")
        embedder, groups = Embedder(retriever, device, token), retelling_groups([story for _, _, story in rows])
        # A row that a mixture repeats is one neighbour.
        distinct = dict.fromkeys((key, hint, tale) for (key, hint, _), tale in zip(rows, groups, strict=True))
        keys, hints, tales = map(list, zip(*distinct, strict=True))
        for language in (False, True):
            embedder.check_coverage([key for key in keys if is_chinese(key) == language])
        logger.info("indexing %d training texts with %s", len(keys), retriever)
        vectors = torch.stack(list(map(embedder.vectors(keys).__getitem__, keys)))
        place = str(Path(retriever).resolve()) if Path(retriever).is_dir() else retriever
        index = cls(place, neighbours, max_words, keys, hints, tales, vectors, device, token, joins_prompt=True)
        index._embedder = embedder
        return index

    @classmethod
    def load(cls, backbone: Backbone, device: torch.device | str = "cpu") -> Self:
        """For a checkpoint that was trained with retrieval. If its index is missing, a warning and an empty one."""
        texts, vectors = (
            optional_file(backbone.files, name, **backbone.hub) if backbone.files else None for name in INDEX_FILES
        )
        if not (texts and vectors):
            logger.warning("%s %s", backbone.name or "this model", NO_INDEX)
            return cls()
        with reading_record(texts) as fields:
            try:
                index = cls(**fields, vectors=load_file(vectors)["vectors"], device=device, token=backbone.hub["token"])
            except SafetensorError as error:
                raise ModelError(f"{vectors} is damaged ({error})") from None
        if not len(index.keys) == len(index.hints) == len(index.tales) == len(index.vectors):
            raise ModelError(f"{backbone.name}: {TEXTS_FILE} and {VECTORS_FILE} are not of one index")
        return index

    def save(self, folder: str | Path) -> None:
        if self.keys:
            with replacing(Path(folder, VECTORS_FILE)) as partial:
                save_file({"vectors": self.vectors}, partial)
            write_record(Path(folder, TEXTS_FILE), {name: getattr(self, name) for name in STORED})

    def add_hints(self, texts: Sequence[str]) -> list[str]:
        """Each text with its neighbours' words near its end. An empty text stays empty, as a control."""
        texts, last = list(map(tidy, texts)), self._hinted_last
        found = {text: self._hinted_keys.get(text) or last.get(text) for text in texts if text}
        if new := [text for text, hinted in found.items() if hinted is None]:
            for text, places in zip(new, self.nearest(new), strict=True):
                words = hint_words((self.hints[place] for place in places), self.max_words)
                found[text] = hinted = with_hint(text, words, is_chinese(text))
                if text in self._places:
                    self._hinted_keys[text] = hinted
            self._hinted_last = {text: hinted for text, hinted in found.items() if hinted}
        return [found.get(text) or text for text in texts]

    def nearest(self, texts: Sequence[str]) -> list[list[int]]:
        """For each text, its neighbours' places in `keys`, the nearest first."""
        searched = [text for text in texts if is_chinese(text) in self._is_chinese]
        if not searched:
            return [[] for _ in texts]
        unknown = [text for text in searched if text not in self._places]
        vectors, tales, found = self._embedder.vectors(unknown) if unknown else {}, np.array(self.tales), {}
        for text, retellings in zip(searched, self._retellings.of(searched), strict=True):
            cosines = (self.vectors @ (vectors[text] if text in vectors else self.vectors[self._places[text]])).numpy()
            # A translation is a retelling that no shared word gives away.
            allowed = np.flatnonzero((self._is_chinese == is_chinese(text)) & ~np.isin(tales, tales[retellings]))
            found[text] = allowed[np.argsort(-cosines[allowed], kind="stable")[: self.neighbours]].tolist()
        return [found.get(text, []) for text in texts]

    @cached_property
    def _retellings(self) -> Any:
        from hf_storal.text.retellings import Retellings

        return Retellings(self.keys)

    @cached_property
    def _embedder(self) -> Embedder:
        try:
            embedder = Embedder(self.retriever, self.device, self.token, self.joins_prompt)
        except ModelError as error:
            raise ModelError(f"the retriever named in {TEXTS_FILE} can't be loaded: {error}") from None
        now, then = embedder.vector(self.keys[0]), self.vectors[0]
        if now.shape != then.shape or not torch.allclose(now, then, rtol=0, atol=VECTOR_TOLERANCE):
            raise ModelError(f"{self.retriever} has changed since it made {VECTORS_FILE}; train the model again")
        return embedder

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as a loader's worker gets, leaves behind what can be made again."""
        return {name: value for name, value in vars(self).items() if name not in ("_embedder", "_retellings")}


def stored_index(backbone: Backbone) -> RetrievalIndex | None:
    if not backbone.was_trained_with_retrieval:
        return None
    return getattr(backbone.given_processor, "index", None) or RetrievalIndex.load(backbone)
