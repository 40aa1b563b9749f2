"""A server as a picker. It is asked as `options` asks a chat model in this process."""

import logging
from collections.abc import Sequence
from functools import partial
from string import ascii_uppercase
from typing import Any

from hf_storal.errors import UserError
from hf_storal.inference.pickers.picker import BankScorer, Options, Picker, Question, Result, RowError, Scores, checked
from hf_storal.inference.server.bank import ServerBank
from hf_storal.inference.server.chat import Ask, Chat
from hf_storal.inference.server.kept import Unanswered
from hf_storal.inference.server.letters import LEADING, letter_in, letter_logits, spelled, token_at
from hf_storal.inference.server.reply import Reply, quoted
from hf_storal.models.layouts import IS_PLAIN, Row
from hf_storal.models.ranking import digest_texts
from hf_storal.models.scorer_options import chat_question, lettered_order

logger = logging.getLogger(__name__)

ANSWER_TOKENS = 16  # enough for "The moral of this story is: B", and to tell "A." from "A fox"
FIELDS = {"temperature": 0, "logprobs": True, "top_logprobs": 20}
TURNS_AT_ONCE = 4  # so that few requests wait for the slowest


class ServerPicker(Picker):
    only_answers_questions = True

    def __init__(self, chat: Chat, options: Options) -> None:
        self.chat, self.options, self.prompt, self.has_warned = chat, options, options.prompt or "", False
        self.rows_at_once = TURNS_AT_ONCE * chat.in_flight

    @property
    def identity(self) -> str:  # type: ignore[override]
        return digest_texts(self.chat.identity, self.prompt)

    def load(self) -> None:
        self.chat.served  # noqa: B018 - which asks for it

    def cuts(self, question: Question) -> bool:
        """A story that does not fit is an error."""
        return False

    def for_bank(self, morals: list[str]) -> BankScorer | None:
        """In a blend, it reads the blend's own shortlist."""
        return None if self.options.is_for_member else ServerBank(self, morals, self.options)

    def score(self, questions: Sequence[Question]) -> list[Result]:
        results: list[Any] = list(map(self._row, questions))
        rows = {at: row for at, row in enumerate(results) if isinstance(row, Row)}
        for at, found in zip(rows, self.chat.answers(list(map(ask_of, rows.values()))), strict=True):
            results[at] = found if isinstance(found, UserError) else self._scores(found, lettered_order(rows[at]))
        return results

    def _row(self, given: Question) -> Row | RowError:
        question = checked(given)
        if isinstance(question, RowError):
            return question
        if len(question.candidates) > len(ascii_uppercase):
            cause = f"{len(question.candidates)} candidates, and a server is asked with {len(ascii_uppercase)} letters"
            return RowError(cause, "too_many_candidates")
        settings = {IS_PLAIN: True}
        return Row(
            question.story, list(question.candidates), self.prompt, settings=settings, question=question.question
        )

    def _scores(self, found: list[float] | int, order: list[int]) -> Scores:
        """`found` and `order` go by letter."""
        if isinstance(found, list):
            return Scores([found[order.index(at)] for at in range(len(order))])
        if not self.has_warned:
            logger.warning("%s gives no usable log-probabilities, so its picks have no confidence", self.chat.address)
        self.has_warned = True
        return Scores.only_pick(order[found], len(order))


def ask_of(row: Row) -> Ask:
    """The story comes first, since servers read a shared beginning once."""
    story, asked = row.asked()
    message = "\n\n".join(filter(None, [story, chat_question(row, asked)]))
    read = partial(read_answer, letters=ascii_uppercase[: len(row.candidates)])
    return Ask(message, ANSWER_TOKENS, FIELDS, read, lambda reply: bool(LEADING.match(reply.text)))


def read_answer(reply: Reply, letters: str) -> list[float] | int:
    """The letters' logits, or else the place of the one that was given."""
    found = letter_in(reply, letters)
    if not found:
        raise Unanswered(f"the reply has no letter from A to {letters[-1]}: {quoted(reply.text)!r}", "no_letter")
    letter = spelled(found[1])
    return letter_logits(token_at(reply, found.start(1)), letter, letters) or letters.index(letter)
