"""The settings of retrieval, for any trainer whose rows have stories."""

from dataclasses import dataclass
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.training.stage_config import option


@dataclass(kw_only=True)
class RetrievalConfig:
    """A mixin for a `StageConfig`. It goes first among the bases.

    Args:
        retrieve: How many of the nearest training rows add their words to the input. 0 is off.
        retriever: The model that finds them. By default the `small` blend's, for the training rows' language.
        push_index: With `push_to_hub`, also push the index, which holds training text.

    Example:
        ```python
        args = ChoiceConfig(output_dir="runs/cpt", retrieve=10)
        ```
    """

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
