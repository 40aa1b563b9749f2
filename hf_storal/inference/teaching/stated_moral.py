"""A fable often ends by stating its moral, which a quiz must not print above the question."""

import re

from hf_storal.text.words import normalize

_LONGEST = 400  # characters at a story's end
_STATED = re.compile(
    r"(?:\n|(?<=[.!?。！？”\"’」]))[ *]*+"
    r"(?:(?:(?:the )?(?:moral|lesson)(?: of (?:the|this) (?:story|fable|tale))?(?: is)?|寓意|道理|[启啟]示)\**[:：\n]"
    r"|the moral of (?:the|this) (?:story|fable|tale) is,?(?: that)? "
    r"|[这這][个個则則篇]?(?:故事|寓言)(?:告[诉訴]我[们們]|[说說]明了?|是[说說])[，：,:]?)"
    r"[\s*]*+(?P<moral>[^\n]+)$",
    re.IGNORECASE,
)
_SENTENCE_START = re.compile(r"\n|[.!?。！？][”\"’」]?")


def without_moral(story: str, given: str) -> tuple[str, str]:
    """The story, and its moral on one line: the given one, or else the one that it states, or else ""."""
    tail = max(len(story) - _LONGEST, 1)
    if stated := _STATED.search(story, tail):
        story, given = story[: stated.start()], given.strip() or stated["moral"][:1].upper() + stated["moral"][1:]
    elif key := normalize(given):
        starts = (found.end() for found in _SENTENCE_START.finditer(story, tail))
        story = story[: next((start for start in starts if normalize(story[start:]) == key), None)]
    return story.rstrip(), " ".join(given.split())
