"""Retrieval in training: its settings, the index that a trainer uses, and what its record says of it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hf_storal.errors import UserError
from hf_storal.inference.open import bundled_blends
from hf_storal.inference.retrieval import MAX_WORDS, NO_INDEX, RetrievalIndex
from hf_storal.models.scorer_embedding import Embedding
from hf_storal.models.texts import is_chinese
from hf_storal.training.stage_config import option

logger = logging.getLogger(__name__)

TOKENS_PER_HINT_WORD = 16  # of the input's length, which leaves most of it to the story


@dataclass(kw_only=True)
class RetrievalConfig:
    """A mixin for a `StageConfig`. It goes first among the bases."""

    retrieve: int = option(0, "How many of the nearest training rows add their words to the input. 0 is off.")
    retriever: str | None = option(
        None, "The embedding model that finds them. By default the small blend's, for the training rows' language."
    )
    push_index: bool = option(False, "With push_to_hub, also push the retrieval index, which holds training text.")

    def __post_init__(self) -> None:
        if self.retrieve < 0:
            raise UserError(f"retrieve is a count from 0, not {self.retrieve}")
        super().__post_init__()  # type: ignore[misc]
        if self.retrieve and self.retriever and Path(self.retriever).is_dir():
            if Path(self.retriever).resolve() == Path(self.output_dir).resolve():  # type: ignore[attr-defined]
                raise UserError(f"{self.retriever} holds this stage's retriever; choose another output_dir")
            if self.push_index:
                raise UserError(f"push_index needs a retriever that is on the Hub, and {self.retriever} is a folder")


def default_retriever(texts: Sequence[str]) -> str:
    """The Chinese blend's reads English too."""
    blend = bundled_blends("small")["zh" if any(map(is_chinese, texts)) else "en"]
    return next(member.model for member in blend.members if member.scoring == Embedding.name)


def training_index(
    args: Any, keys: Sequence[str], hints: Sequence[str], max_length: int, stories: Sequence[str] | None = None
) -> RetrievalIndex | None:
    """New training goes by its own `RetrievalConfig`, whatever the model was trained with before."""
    if not args.retrieve:
        if args.retriever:
            logger.warning("retriever has no effect here: retrieve is 0")
        return None
    return RetrievalIndex.build(
        keys,
        hints,
        args.retriever or default_retriever(keys),
        args.retrieve,
        stories=stories,
        max_words=min(max(max_length // TOKENS_PER_HINT_WORD, 1), MAX_WORDS),
        device=args.device,
        token=args.hub_token,
    )


def evaluation_index(args: Any, stored: RetrievalIndex | None) -> RetrievalIndex | None:
    """With no training rows, the checkpoint's own. `retrieve` may change the number of neighbours."""
    if stored is None:
        if args.retrieve:
            raise UserError("retrieve needs training rows to search, or a model that was trained with retrieval")
        return None
    if args.retriever and stored.retriever not in (args.retriever, str(Path(args.retriever).resolve())):
        logger.warning("retriever has no effect here: with no training rows, the model's own index is used")
    return replace(stored, neighbours=args.retrieve or stored.neighbours, device=args.device)


def index_settings(index: RetrievalIndex | None) -> dict[str, Any]:
    """Without a folder's path, since this goes into cards."""
    if not (index and index.keys):
        return {}
    retriever = Path(index.retriever)
    return {"retrieve": index.neighbours, "retriever": retriever.name if retriever.is_absolute() else index.retriever}


def index_warnings(index: RetrievalIndex | None) -> list[str]:
    if index is None:
        return []
    if not index.keys:
        return [f"this model {NO_INDEX}"]
    return [
        f"its retrieval index holds training text ({len(index.keys)} rows), and is pushed only with --push_index",
        "its figures need that index, which only hf-storal reads; transformers alone gives other results",
    ]
