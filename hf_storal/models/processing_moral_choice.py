"""Stories and candidates to a model's inputs."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from transformers import BatchEncoding, ProcessorMixin, logging

from .batching import Example, collate
from .errors import ModelError
from .family import family_of
from .layouts import MAX_CANDIDATES, Layouts, Row
from .scorer import Scorer
from .texts import SURROGATE, as_list, tidy
from .vocabulary import Vocabulary

logger = logging.get_logger("transformers.moral_choice")

MAX_CHARACTERS = 1_000_000
COVERAGE_ROWS = 200
NO_HINTS = (
    "this model was trained with retrieval, and here it reads no hints, so its scores will differ; "
    "open it with hf_storal.load_pipeline, which uses its index"
)


def clean_row(story: Any, given: Any) -> tuple[str, list[str]]:
    candidates = None if isinstance(given, set | frozenset) else as_list(given)  # a set has no order for a label
    if candidates is None or not all(isinstance(text, str) for text in (story, *candidates)):
        raise ModelError("the story must be a text, and the candidates a list of texts")
    if len(candidates) > MAX_CANDIDATES:
        raise ModelError(f"{len(candidates)} candidates, and the limit is {MAX_CANDIDATES}")
    if max(map(len, (story, *candidates))) > MAX_CHARACTERS:
        raise ModelError(f"a text is longer than the limit of {MAX_CHARACTERS:,} characters")
    if any(map(SURROGATE.search, (story, *candidates))):
        raise ModelError("a text holds bytes that are not UTF-8")
    return tidy(story), list(map(tidy, candidates))


@contextlib.contextmanager
def naming_row(source: str, row: int, independent: bool) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{source}: {error}" if independent else f"{source}, row {row}: {error}") from None


class MoralChoiceProcessor(ProcessorMixin):
    """Lays out one row, or lists of stories and of candidates, as a choice model's input.

    Args:
        tokenizer: The backbone's.
        scoring: A name in `SCORERS`.
        backbone_type: The family's name or, for an encoder, its `model_type`.
        max_length: The most tokens in a sequence. A longer story keeps its ending.
        first_sentinel: The first `<extra_id_N>` that a T5 uses.
        decoder_start_token_id: What a T5's decoder reads first.
        prompt: The words between story and candidate, for a scorer that takes them. By default they ask for a moral.
        scorer_settings: What the scorer took from the plain checkpoint's files.
        uses_retrieval: Whether the model was trained on stories with hints. hf-storal then sets `index`, to add them.

    Example:
        ```python
        processor = AutoProcessor.from_pretrained("runs/cpt")
        logits = model(**processor("A hare slept, and lost the race.", ["Keep going.", "Share."])).logits
        ```
    """

    def __init__(
        self,
        tokenizer: Any,
        scoring: str = "marker",
        backbone_type: str = "t5",
        max_length: int = 512,
        first_sentinel: int = 0,
        decoder_start_token_id: int = 0,
        prompt: str | None = None,
        scorer_settings: dict[str, Any] | None = None,
        uses_retrieval: bool = False,
    ) -> None:
        super().__init__(tokenizer)
        self.scoring = scoring
        self.backbone_type = backbone_type
        self.max_length = max_length
        self.first_sentinel = first_sentinel
        self.decoder_start_token_id = decoder_start_token_id
        self.prompt = prompt
        self.scorer_settings = scorer_settings or {}
        self.uses_retrieval = uses_retrieval
        self.index: Any = None
        self.has_warned = False
        module = type(family_of(backbone_type)).__module__.rpartition(".")[2]
        self.auto_map = {"AutoProcessor": f"{module}.MoralChoiceProcessor"}
        self.vocabulary = Vocabulary(tokenizer)

    @classmethod
    def register_for_auto_class(cls, auto_class: str = "AutoProcessor") -> None:
        """The model saves the code. Saving it from here would point `auto_map` past the family's file."""

    @property
    def scorer(self) -> Scorer:
        return family_of(self.backbone_type).scorer(self.scoring)

    @property
    def layouts(self) -> Layouts:
        return family_of(self.backbone_type).layouts(
            self.vocabulary, self.backbone_type, self.max_length, self.first_sentinel, self.decoder_start_token_id
        )

    def __call__(
        self, story: Any, candidates: Any, labels: int | Sequence[int] | None = None, return_tensors: str = "pt"
    ) -> BatchEncoding:
        if return_tensors != "pt":
            raise ModelError("the processor makes PyTorch tensors only")
        if isinstance(story, str):
            story, candidates = [story], [candidates]
        examples, cut = self.encode(story, candidates)
        self.check_coverage(story, candidates, "input")
        self.report_cut(sum(cut), len(cut))
        if labels is not None:
            for example, label in zip(examples, np.atleast_1d(labels), strict=True):
                example["labels"] = np.array(label, dtype=np.int64)
        return BatchEncoding(collate(examples, self.layouts.pad))

    def encode(
        self,
        stories: Sequence[str],
        candidates: Sequence[Sequence[str]],
        *,
        source: str = "input",
        independent: bool = False,
    ) -> tuple[list[Example], list[bool]]:
        """Unpadded examples, and whether each one's story was cut. Errors name `source` and the row."""
        layouts, scorer, prompt, examples, cut = self.layouts, self.scorer, tidy(self.prompt or ""), [], []
        rows = []
        for row, given in enumerate(zip(stories, candidates, strict=True), 1):
            with naming_row(source, row, independent):
                rows.append(clean_row(*given))
                if len(rows[-1][1]) < 2 and not independent:
                    raise ModelError("a choice needs two or more candidates")
        for row, (story, (_, texts)) in enumerate(
            zip(self.add_hints([each for each, _ in rows]), rows, strict=True), 1
        ):
            with naming_row(source, row, independent):
                example, was_cut = scorer.lay_out(layouts, Row(story, texts, prompt, independent, self.scorer_settings))
            examples.append(example | {"candidate_mask": np.ones(len(texts), dtype=bool)})
            cut.append(was_cut)
        return examples, cut

    def add_hints(self, stories: list[str]) -> list[str]:
        """The stories as the model reads them."""
        if self.index is not None:
            return list(self.index.add_hints(stories))
        if self.uses_retrieval and not self.has_warned:
            self.has_warned = True
            logger.warning(NO_HINTS)
        return stories

    def check_coverage(self, stories: Sequence[str], candidates: Sequence[Sequence[str]], source: str) -> None:
        rows = list(zip(stories, candidates, strict=True))[:: len(stories) // COVERAGE_ROWS + 1]
        # Apart, or a long story that it can read would hide candidates that it can't.
        self.vocabulary.check_coverage([story for story, _ in rows], source, "the stories")
        self.vocabulary.check_coverage([text for _, texts in rows for text in texts], source, "the candidates")

    def report_cut(self, cut: int, rows: int, source: str = "input") -> None:
        if cut:
            logger.warning(f"{source}: {cut} of {rows} rows were cut to {self.max_length} tokens, keeping the ending")
