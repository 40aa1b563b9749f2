"""The settings of training a model to write."""

from dataclasses import dataclass, field
from typing import ClassVar

from hf_storal.errors import UserError
from hf_storal.inference.default_writer import DEFAULT_RANKER
from hf_storal.inference.pickers.blend_record import OVERLAP
from hf_storal.inference.writer.tasks import Sampling, check_drafts
from hf_storal.training.retrieval_config import RetrievalConfig
from hf_storal.training.stage_config import StageConfig, option


@dataclass
class WritingConfig(RetrievalConfig, StageConfig):
    """The settings of `GenerationTrainer`. `GenerationConfig` is transformers' name for something else.

    Args:
        learning_rate: The peak learning rate.
        prompt: The words after the source. By default they ask for the moral, or for the story.
        max_target_length: The most tokens to learn and to write: by default 100 for a moral, and 512 for a story.
        temperature: 0 takes the likeliest tokens. By default STORAL's, as are the next two.
        top_k: Draw from this many of the likeliest tokens; 0 for all.
        top_p: Draw from the likeliest tokens that have this much probability together.
        num_samples: Drafts of each moral that is scored. The best is chosen as `hf-storal write` chooses it.
        ranker: What ranks those drafts: a blend, `MODEL`, `MODEL:SCORING` or `overlap`.
        judge: The choice model of the `matching` score, named in the same way.
        bert_score: The model of the `bert_score` score. Without one there is no such score.
        **kwargs: The fields of `RetrievalConfig` and `StageConfig`.

    Example:
        ```python
        args = WritingConfig(output_dir="runs/st2mo", use_peft=True, judge="small")
        ```
    """

    METRICS: ClassVar[tuple[str, ...]] = ("loss",)

    learning_rate: float = option(3e-4, "The peak learning rate.")
    prompt: str | None = option(None, "The words after the source. By default they ask for the moral, or the story.")
    max_target_length: int | None = option(None, "The most tokens to write: by default 100, or 512 for a story.")
    temperature: float | None = option(None, "0 takes the likeliest tokens. By default 0.7, or 1 for a story.")
    top_k: int | None = option(None, "Draw from this many tokens; 0 for all. By default 40, or 0 for a story.")
    top_p: float | None = option(None, "Draw from this much probability. By default 1, or 0.9 for a story.")
    num_samples: int = option(1, "Drafts of each moral that is scored. The best is chosen as `write` chooses it.")
    ranker: str = option(DEFAULT_RANKER, "What ranks those drafts: a blend, MODEL, MODEL:SCORING or overlap.")
    judge: str = option(OVERLAP, "The choice model of the matching score, such as small. By default, shared words.")
    bert_score: str | None = option(None, "The model of BERTScore. Without one there is no such score.")
    # For a trainer that is made with no rows to show its task, as a stage with test rows alone makes it.
    writes: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.max_target_length is not None and self.max_target_length < 1:
            raise UserError(f"max_target_length must be at least 1, not {self.max_target_length}")
        check_drafts(self.num_samples)
        self.sampling(Sampling())
        super().__post_init__()

    def sampling(self, usual: Sampling) -> Sampling:
        return usual.but(temperature=self.temperature, top_k=self.top_k, top_p=self.top_p)
