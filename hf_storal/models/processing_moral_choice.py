"""Stories and candidates to a model's inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import BatchEncoding, ProcessorMixin, logging

from .batching import Example, collate
from .errors import ModelError, naming_row
from .family import family_of
from .layouts import Layouts, Row
from .rows import INPUT, clean_row
from .scorer import Scorer
from .texts import tidy
from .vocabulary import Vocabulary

logger = logging.get_logger("transformers.moral_choice")

COVERAGE_ROWS = 200
NO_HINTS = (
    "this model was trained with retrieval, and here it reads no hints, so its scores will differ; "
    "open it with hf_storal.load_pipeline, which uses its index"
)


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
        self.check_coverage(story, candidates, INPUT)
        self.report_cut(sum(cut), len(cut))
        if labels is not None:
            for example, label in zip(examples, np.atleast_1d(labels), strict=True):
                example["labels"] = np.array(label, dtype=np.int64)
        return BatchEncoding(collate(examples, self.layouts.pad))

    def encode(
        self, stories: Sequence[str], candidates: Sequence[Sequence[str]], *, source: str = INPUT
    ) -> tuple[list[Example], list[bool]]:
        """Unpadded examples, and whether each one's story was cut. Errors name `source` and the row."""
        layouts, rows, laid_out = self.layouts, [], []
        for number, given in enumerate(zip(stories, candidates, strict=True), 1):
            with naming_row(source, number):
                rows.append(clean_row(*given))
        hinted = self.add_hints([story for story, _ in rows])
        for number, (story, (_, texts)) in enumerate(zip(hinted, rows, strict=True), 1):
            with naming_row(source, number):
                laid_out.append(self.lay_out(layouts, story, texts))
        return [example for example, _ in laid_out], [was_cut for _, was_cut in laid_out]

    def lay_out(
        self, layouts: Layouts, story: str, texts: list[str], scorer: Scorer | None = None, **options: Any
    ) -> tuple[Example, bool]:
        """One clean row, by default for its own scorer. `options` are those of `Row`."""
        row = Row(story, texts, tidy(self.prompt or ""), settings=self.scorer_settings, **options)
        example, was_cut = (scorer or self.scorer).lay_out(layouts, row)
        return example | {"candidate_mask": np.ones(len(texts), dtype=bool)}, was_cut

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
        self.vocabulary.check_rows([story for story, _ in rows], [text for _, texts in rows for text in texts], source)

    def report_cut(self, cut: int, rows: int, source: str = INPUT) -> None:
        if cut:
            logger.warning(f"{source}: {cut} of {rows} rows were cut to {self.max_length} tokens, keeping the ending")
