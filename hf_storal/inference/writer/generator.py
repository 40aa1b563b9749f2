"""What a generator is: anything that writes texts to a brief."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from hf_storal.errors import UserError
from hf_storal.inference.engine.sampling import Sampling
from hf_storal.models import ModelError
from hf_storal.models.layouts import Prompt


class CannotWrite(ModelError):
    """The model can't write a story's language. A bank can still suggest a moral."""


@dataclass(frozen=True)
class Brief:
    """One thing to write.

    Args:
        source: The user's text. If it is too long, it loses its beginning.
        prompt: The question after it. A `lead` that differs from the question begins the answer, where it can.
        max_tokens: The most to write.
        lines: A draft may stop once it has this many lines that are not blank.
        preface: Instructions and examples, before the source. Briefs that share them pay for them once.
        drawn_by: The text that decides the drafts, with the seed, if that is not the source.
    """

    source: str
    prompt: Prompt
    max_tokens: int
    lines: int | None = None
    preface: str = ""
    drawn_by: str = ""

    @property
    def message(self) -> str:
        return f"{self.preface}{self.source}\n\n{self.prompt.question}"


@dataclass(frozen=True)
class Drafts:
    texts: list[str]  # as they were written, without the prompt's lead
    was_cut: bool = False  # whether part of the source went unread


class Generator(Protocol):
    is_assistant: bool  # whether it follows instructions, as a chat model does unless a stage has trained it

    def generate(
        self,
        briefs: Sequence[Brief],
        count: int,
        seed: int,
        sampling: Sampling,
        on_rows_done: Callable[[int], object] | None = None,
    ) -> list[Drafts | UserError]:
        """`count` drafts for each brief, or one at a temperature of 0; or why it has none.

        A seed and a brief give the same ones, whatever the other briefs.
        """

    def check_language(self, source: str) -> None:
        """Raises `CannotWrite` if it is known that the model can't write for this text."""
