"""What a stage kind is: its settings, the rows that it reads, and how it checks them and makes its result."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from hf_storal.data.arguments import DataStage as Reading
from hf_storal.data.loading import StageData
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.stages.folders import Draft
from hf_storal.store.records import StageRecord

if TYPE_CHECKING:  # a stage finds its kind in the table below
    from hf_storal.stages.options import Stage

KINDS: dict[str, "StageKind"] = {}


@dataclass(frozen=True)
class Ancestry:
    """What a recipe knows of the checkpoint that a stage will start from, before an earlier stage has made it."""

    root: "Stage"  # the first of its chain, all of whose checkpoints share a tokenizer
    parent_data: StageData | None


@dataclass(frozen=True)
class Prepared:
    """A stage, and rows that have been found to suit it."""

    stage: "Stage"
    data: StageData

    @property
    def sources(self) -> dict[str, str]:
        """What messages call each split."""
        return {split: self.stage.source(split) for split in self.data.splits}


@dataclass(frozen=True)
class StageKind:
    """Making one adds it to `KINDS`, and so as a command and as a recipe's `kind`."""

    # Whether it starts from `model_name_or_path` and leaves a checkpoint, and so can have a parent and be one.
    has_checkpoint: ClassVar[bool] = True

    name: str
    summary: str  # one line for the help
    config: Any  # a dataclass, whose fields become flags
    reads: Reading  # the way that data/ turns a source into rows
    card: str  # what the checkpoint's card says that this stage did

    def __post_init__(self) -> None:
        KINDS[self.name] = self

    def check_settings(self, config: Any) -> None:
        """Raise what is wrong whatever the rows, which a dry run may not have."""

    def prepare(self, stage: "Stage", data: StageData, ancestry: Ancestry | None = None) -> Prepared:
        """Raise what is wrong with these rows. It loads no weights and writes nothing, and so is the dry run."""
        return Prepared(stage, data)

    def try_models(self, prepared: Prepared) -> None:
        """Load those that would otherwise be found unfit only after training. A dry run leaves this out."""

    def run(self, prepared: Prepared, folder: Draft) -> StageRecord | None:
        """Write the model and its predictions. Every process runs this, and the first returns the record."""
        raise NotImplementedError

    def starts(self, model: str, config: Any) -> list[Member]:
        """The models that its result is made from."""
        raise NotImplementedError

    def identity(self, stage: "Stage") -> str:
        """It changes when the model that the stage starts from does."""
        raise NotImplementedError

    def judges(self, config: Any) -> list[str]:
        """The models that only its scores depend on."""
        return []

    def other_models(self, config: Any) -> list[str]:
        """All that it needs beside `model_name_or_path`, each named as a blend's member is."""
        return self.judges(config)
