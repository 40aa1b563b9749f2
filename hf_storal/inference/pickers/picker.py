"""What a picker is: anything that ranks a story's candidates. Read this file first."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch

from hf_storal.errors import UserError
from hf_storal.inference.engine.precision import device_for
from hf_storal.models import ModelError
from hf_storal.models.batching import default_batch_tokens, in_turn
from hf_storal.models.ranking import digest_texts
from hf_storal.models.rows import clean_row
from hf_storal.models.texts import tidy

PICKERS: dict[str, type["Picker"]] = {}
# Four passes through a network, at four characters a token. More would report progress less often.
CHARACTERS_A_TOKEN_OF_A_PASS = 16
VOTE = 20.0  # how far the logit of a pick that has no confidence stands above the others


@dataclass(frozen=True)
class Question:
    story: str  # it may be empty, as a control
    candidates: Sequence[str]
    question: str = ""  # the row's own, with which the story ends too; or `ENDING`. With none, the moral is asked for

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Question":
        return cls(row["story"], row["candidates"], row.get("question") or "")


@dataclass
class Scores:
    logits: Any  # one for each candidate, in their order. A list or an array becomes a tensor
    was_cut: bool = False  # whether part of the story went unread
    threshold: float | None = None  # the confidence below which a calibrated picker is unsure
    chance_of_fit: float = 1.0  # of a bank: that any of its morals fits
    has_confidence: bool = True  # if not, the logits only mark the pick, and no share may be shown for them

    @classmethod
    def only_pick(cls, index: int, candidates: int) -> "Scores":
        """Of a model that names its answer, and does not say how likely it is."""
        return cls([0.0 if at == index else -VOTE for at in range(candidates)], has_confidence=False)

    def __post_init__(self) -> None:
        logits = torch.as_tensor(self.logits)
        self.logits = logits if logits.is_floating_point() else logits.float()

    @property
    def probabilities(self) -> list[float]:
        """With no confidence, they are 1 for the pick and 0 for the rest."""
        shares = self.logits.softmax(-1)
        return list((shares if self.has_confidence else shares.round()).tolist())


Result = Scores | UserError
BankScorer = Callable[[str], Scores]


@dataclass(frozen=True)
class Options:
    """How a model is opened. They are the arguments of `load_pipeline`."""

    device: str | torch.device | None = None
    precision: str | None = None
    max_seq_length: int | None = None
    prompt: str | None = None
    exhaustive: bool = False
    is_for_member: bool = False  # a blend's go to all its members, and each passes over those that it has no use for
    keeps_prompts: bool = False  # a plain model is asked as a trained one is, since the blend was fitted so

    def unusual(self) -> list[str]:
        """Those that were given and change the answers, beside the precision."""
        return [f"{key}={vars(self)[key]}" for key in ("max_seq_length", "prompt", "exhaustive") if vars(self)[key]]


class RowError(UserError, ModelError):
    """A row that a model can't use, which costs the other rows nothing."""

    @classmethod
    def of(cls, error: UserError | ModelError) -> "RowError":
        return cls(error.cause, error.code or "unusable")


class Picker:
    """A subclass supplies `score`. One that has a `name` joins `PICKERS`, and is then a model at every door.

    Attributes:
        name: What `--model`, `--members`, `--ranker` and recipes call it. It is made with no arguments.
        identity: A text that changes whenever its answers would. Stages and stopped jobs go by it.
        is_calibrated: Whether its scores have a `threshold`.
        is_quick_on_banks: Whether a story costs about the same against any size of bank.
        only_answers_questions: Whether it can't score a candidate by itself, so that a tag is asked as yes or no.
        rows_at_once: How many rows it works best on. By default, as many as fill a few passes through a network.

    Example:
        ```python
        class Shortest(Picker):
            name, identity = "shortest", "shortest 1"

            def score(self, questions):
                return [Scores([-len(text) for text in question.candidates]) for question in questions]
        ```
    """

    name: ClassVar[str]
    identity: str
    is_calibrated: bool = False
    is_quick_on_banks: bool = False
    only_answers_questions: bool = False
    rows_at_once: int | None = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            if not hasattr(cls, "identity"):
                raise TypeError(
                    f"picker {cls.name!r} needs an identity: a text that changes whenever its answers would"
                )
            PICKERS[cls.name] = cls

    def score(self, questions: Sequence[Question]) -> list[Result]:
        """Each question's scores, or why it has none. It raises only what is wrong with the picker itself."""
        raise NotImplementedError

    def for_bank(self, morals: list[str]) -> BankScorer | None:
        """A function from a story to every moral's logit, or None if its scores can't be compared across a bank.

        The work waits for the first story. A story that it can't use raises a `RowError`.
        """
        return None

    def expect(self, stories: Sequence[str], bank_size: int) -> None:
        """These are about to meet a bank, one by one. Do now what is quicker for all of them together."""

    def cuts(self, question: Question) -> bool:
        """Whether part of the story would go unread."""
        (result,) = self.score([question])
        return isinstance(result, Scores) and result.was_cut

    def load(self) -> None:
        """Do now the slow part that would wait for the first row, so that a fault in it shows at once."""

    def forget_rows(self) -> None:
        """Drop what earlier rows left, whose last digits depend on the batch that they came in."""


def checked(question: Question) -> Question | RowError:
    try:
        return Question(*clean_row(question.story, question.candidates), tidy(question.question))
    except ModelError as error:
        return RowError.of(error)


def score_each(
    picker: Picker, questions: Sequence[Question], on_rows_done: Callable[[int], object] | None = None
) -> list[Result]:
    """How callers ask a picker: it gets only well-formed rows, and its scores are checked.

    To report progress, it gets them a part at a time.
    """
    results: list[Any] = list(map(checked, questions))
    sound = {at: each for at, each in enumerate(results) if isinstance(each, Question)}
    for part in _parts(sound, picker.rows_at_once) if on_rows_done else filter(None, [list(sound)]):
        for at, result in zip(part, picker.score([results[at] for at in part]), strict=True):
            results[at] = result if isinstance(result, UserError) else _sound(result, len(results[at].candidates))
        if on_rows_done:
            on_rows_done(len(part))
    return results


def score_all(
    picker: Picker, questions: Sequence[Question], source: str, on_rows_done: Callable[[int], object] | None = None
) -> list[Scores]:
    """The same, where a bad row stops the work. Its error names `source` and the row."""
    raise_first(list(map(checked, questions)), source)  # before the slow part
    results: list[Any] = score_each(picker, questions, on_rows_done)
    raise_first(results, source)
    return results


def raise_first(results: Sequence[Any], source: str) -> None:
    for row, result in enumerate(results, 1):
        if isinstance(result, UserError):
            raise RowError.of(result).at(source, row)


def best_places(morals: Sequence[str], scores: np.ndarray, count: int | None) -> list[int]:
    """The indices of a bank's best, in order. Only they are sorted, so the bank's size costs next to nothing."""
    least = -np.inf if count is None or count >= len(scores) else np.partition(scores, -count)[-count]
    leaders = np.flatnonzero(~(scores < least)).tolist()
    return sorted(leaders, key=lambda index: (-scores[index], digest_texts(morals[index])))[:count]


def _parts(questions: dict[int, Question], rows: int | None) -> Iterator[list[int]]:
    """Rows of like length go together, so that a picker that pads them pads little."""
    if rows:
        places = list(questions)
        return (places[start : start + rows] for start in range(0, len(places), rows))
    sizes = {at: len(each.story) + sum(map(len, each.candidates)) for at, each in questions.items()}
    order = sorted(sizes, key=lambda at: -sizes[at])
    budget = CHARACTERS_A_TOKEN_OF_A_PASS * default_batch_tokens(device_for("auto", None))
    return ([order[place] for place in part] for part in in_turn([sizes[at] for at in order], budget))


def _sound(scores: Scores, candidates: int) -> Result:
    if scores.logits.shape != (candidates,):
        raise UserError(f"the picker gave logits of shape {list(scores.logits.shape)} for {candidates} candidates")
    if not scores.logits.max().isfinite():
        return RowError("the model's scores are not numbers; it overflowed, or training diverged", "not_numbers")
    return scores
