"""What a stage kind is: its settings, the rows that it reads, its trainers and its part of the card."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_storal.data.arguments import Stage as Reading
from hf_storal.data.loading import StageData
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.store.records import StageRecord

KINDS: dict[str, "StageKind"] = {}


@dataclass(frozen=True)
class StageKind:
    """Making one adds it to `KINDS`, and so as a command and as a recipe's `kind`."""

    name: str
    summary: str  # one line for the help
    config: Any  # a dataclass, whose fields become flags
    reads: Reading  # the way that data/ turns a source into rows
    trainers: dict[str, Any]  # by the kind of row
    card: str  # what the checkpoint's card says that this stage did

    def __post_init__(self) -> None:
        KINDS[self.name] = self

    # These four are asked before any stage runs. A dry run asks all but the last.

    def check_settings(self, config: Any) -> None:
        config.check_installed()
        config.check_metric()

    def check(self, config: Any, data: StageData) -> None:
        """Raise what is wrong with these rows for these settings."""

    def other_models(self, config: Any) -> list[str]:
        """Those that it needs beside the one that it starts from, each named as a blend's member is."""
        return [*filter(None, [getattr(config, "retriever", None)]), *self.judges(config)]

    def try_models(self, config: Any, data: StageData) -> None:
        """Load those that would otherwise be found unfit only after training."""

    def starts(self, model: str, config: Any) -> list[Member]:
        """The models that its weights are made from."""
        retrievers = map(Member.parse, filter(None, [getattr(config, "retriever", None)]))
        return [Member(model, is_local=Path(model).is_dir(), commit=config.model_revision), *retrievers]

    def judges(self, config: Any) -> list[str]:
        """The models that only its scores depend on."""
        return []

    # A kind with no trainers starts from no checkpoint, and supplies these instead.

    def identity(self, config: Any) -> str:
        """A digest of the models that its result depends on."""
        raise NotImplementedError

    def make(self, config: Any, data: StageData, sources: dict[str, str], folder: Path) -> StageRecord:
        """Write its checkpoint and predictions into `folder`."""
        raise NotImplementedError
