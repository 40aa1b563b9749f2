"""The letter that a reply gives, and how likely each letter was in its place."""

import math
import re
import unicodedata
from itertools import accumulate

from hf_storal.inference.server.reply import Reply, Token

# "A fox" and "I can't" begin with no answer.
LETTER = r"[\s*_`\"'(（\[【]*([A-ZＡ-Ｚ])(?=[*_`\"]|[.)）\]】:：、。，,]|[ \t]*(?:\n|$)| [-–—(])"
LEADING = re.compile(LETTER)
INTRODUCED = re.compile(rf"(?:\bis\b|\bbe\b|\b[Oo]ption\b|[:：是为选项\n{{]){LETTER}")
NEVER = -9000.0  # servers write an impossible token's log-probability as -9999, or lower
MOST_MASS, LEAST_MASS = 1.05, 1e-9


def letter_in(reply: Reply, letters: str) -> re.Match[str] | None:
    """The one that it begins with, or else the only one that it introduces, as in "The answer is B"."""
    # The last word of a reply that was stopped short may be the "A" of a sentence.
    text = reply.text if reply.is_whole or " " not in reply.text else f"{reply.text}…"
    found = [leading] if (leading := LEADING.match(text)) else list(INTRODUCED.finditer(text))
    found = [each for each in found if spelled(each[1]) in letters]
    return found[-1] if len({spelled(each[1]) for each in found}) == 1 else None


def spelled(token: str) -> str:
    """A letter without its space, bracket or full width."""
    return re.sub(r"[\W_Ġ]", "", unicodedata.normalize("NFKC", token))


def token_at(reply: Reply, place: int) -> Token | None:
    """The one that holds a character of the answer."""
    written = "".join(token.text for token in reply.tokens)
    start = written.rfind(reply.text) if reply.has_thoughts else written.find(reply.text[: place + 1])
    if start < 0 or (reply.has_thoughts and re.sub(r"<[^>]*>|\s", "", written[start + len(reply.text) :])):
        return None  # they are the tokens of its thoughts
    ends = accumulate(len(token.text) for token in reply.tokens)
    return next(token for token, end in zip(reply.tokens, ends, strict=True) if end > start + place)


def letter_logits(token: Token | None, given: str, letters: str) -> list[float] | None:
    """Each letter's log-probability, or None if the server's are of no use: absent, all 0, or without the letter."""
    rivals = [(spelled(text), math.exp(min(log, 0))) for text, log in (token.rivals if token else []) if log > NEVER]
    mass = sum(share for _, share in rivals)
    shares = [sum(share for text, share in rivals if text == letter) for letter in letters]
    if not shares[letters.index(given)] or mass > MOST_MASS or all(share == 1 for _, share in rivals):
        return None
    # A letter that is not listed is less likely than any token that is, and has only part of what those leave.
    least = min(min(share for _, share in rivals), max(1 - mass, LEAST_MASS)) / (shares.count(0) + 1)
    return [math.log(share or least or math.ulp(0)) for share in shares]
