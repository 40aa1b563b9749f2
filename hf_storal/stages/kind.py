"""What a stage kind is: its settings, the rows that it reads, its trainers and its part of the card."""

from dataclasses import dataclass
from typing import Any

from hf_storal.data.arguments import Stage as Reading

KINDS: dict[str, "StageKind"] = {}


@dataclass(frozen=True)
class StageKind:
    """Making one adds it to `KINDS`, and so as a command and as a recipe's `kind`."""

    name: str
    summary: str  # one line for the help
    config: Any  # a subclass of StageConfig, whose fields become flags
    reads: Reading  # the way that data/ turns a source into rows
    trainers: dict[str, Any]  # by the kind of row
    card: str  # what the checkpoint's card says that this stage did

    def __post_init__(self) -> None:
        KINDS[self.name] = self
