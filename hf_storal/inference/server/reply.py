"""A chat completion, with a reasoning model's thoughts set apart from its answer."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from hf_storal.inference.server.kept import Unanswered

THOUGHTS_BEGIN = re.compile(r"\s*(?:<(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[THINK\]|<\|channel\|>analysis)")
THOUGHTS_END = re.compile(
    r"</(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[/THINK\]|<\|channel\|>final<\|message\|>"
)
QUOTED_LENGTH = 200


class Token(NamedTuple):
    text: str
    rivals: list[tuple[str, float]]  # the likeliest tokens in its place, with their log-probabilities


@dataclass(frozen=True)
class Reply:
    text: str  # without thoughts
    is_whole: bool  # or it was stopped at the limit of tokens
    has_thoughts: bool
    tokens: list[Token]  # of the thoughts too, on some servers. Empty if it gave no log-probabilities
    tokens_read: int  # of the message, or 0 if it did not say

    @classmethod
    def of(cls, completion: Any) -> Self:
        """One of another shape raises a `LookupError`, `TypeError`, `AttributeError` or `ValueError`."""
        choice = completion["choices"][0]
        message, ending = choice["message"], choice.get("finish_reason")
        if message.get("refusal") or ending == "content_filter":
            raise Unanswered(f"the model refused ({quoted(message.get('refusal') or ending)})", "refused")
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        # Some templates open the thoughts themselves, so the reply only closes them.
        *thoughts, text = THOUGHTS_END.split(content)
        is_thinking = bool(THOUGHTS_BEGIN.match(text))
        apart = message.get("reasoning_content") or message.get("reasoning") or ""
        usage = completion.get("usage") or {}
        hidden = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
        tokens = [
            Token(str(token["token"]), _rivals(token)) for token in (choice.get("logprobs") or {}).get("content") or []
        ]
        has_thoughts = bool(thoughts or is_thinking or str(apart).strip() or hidden)
        answer = "" if is_thinking else text.strip()
        return cls(answer, ending != "length", has_thoughts, tokens, int(usage.get("prompt_tokens") or 0))


def _rivals(token: dict[str, Any]) -> list[tuple[str, float]]:
    listed = token.get("top_logprobs") or []
    return [(str(each["token"]), float(each["logprob"])) for each in listed if each.get("logprob") is not None]


def quoted(text: object) -> str:
    """A server's words, fit for one line of a terminal."""
    return "".join(filter(str.isprintable, " ".join(str(text).split())))[:QUOTED_LENGTH]
