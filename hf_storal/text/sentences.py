"""Where a story's sentences end."""

import re
from collections.abc import Iterator

from hf_storal.text.words import FUNCTION_WORDS, HAN, detect_language, has_chinese

_LONGEST_QUOTATION = 600  # in characters. Past that, it is a monologue, or its mark was never closed
_APOSTROPHE = r"(?<=[A-Za-z])['’](?=[A-Za-z])"
_ENCLOSED = "|".join(
    f"{opener}(?:[^{marks}]|{_APOSTROPHE}){{1,{_LONGEST_QUOTATION}}}+{marks[-1]}"
    for opener, marks in [
        (r'(?<!\d)"', '"'),
        (r"(?<![A-Za-z0-9])'", "'"),
        *((marks[0], marks) for marks in ("“”", "‘’", "「」", "『』", "《》", "（）")),
    ]
)
_PIECE = re.compile(rf"(?P<enclosed>{_ENCLOSED}|\([^()]{{1,{_LONGEST_QUOTATION}}}+\))|[.!?。！？．…]++[”’」』]*+")
_FINAL_STOP = re.compile(r"""([.!?。！？．…]{1,3})[\s"'”’」』)）]{0,4}$""")
_ABBREVIATION = re.compile(r"(?i)\b(?:mrs?|ms|messrs|mme|dr|st|prof|mt|capt|col|gen|lt|sgt|rev|fr|vs|e\.g|i\.e)$")
_INITIAL = re.compile(r"\b[A-HJ-Z]$")
_CAPITALISED = re.compile(r"[A-Z][a-z]*\b(?!\.)")
_MAYBE_FINAL_ABBREVIATION = re.compile(r"(?i)\b(?:etc|jr|sr|no|[a-z]\.[a-z])$")
_SPEAKING = (
    "said|says|asked|asks|cried|cries|shouted|called|replied|answered|exclaimed|whispered|screamed|yelled|roared"
    "|thought|demanded|inquired|begged|sighed|growled"
)
_SPEAKER = re.compile(
    rf"(?i)(?:(?:mrs?\.|[\w']+) ){{0,3}}(?:{_SPEAKING})\b|[{HAN}]{{0,15}}[说道问喊叫答想嚷][着了]?[。，,.]"
)
_AFTER = re.compile(r"(?s)(\s*+)(.{0,60})")
_LETTER = re.compile(r"[^\W\d_]")


def first_sentence(story: str) -> tuple[str, str]:
    """Split a story after its first sentence, but never inside a quotation or before its speaker.

    The rest is empty if the story has only one sentence.
    """
    story = story.strip()
    end = next(_sentence_ends(story), len(story))
    return (story[:end], story[end:].lstrip()) if _LETTER.search(story, end) else (story, "")


def last_sentence_start(story: str) -> int:
    return max(_sentence_ends(story), default=0)


def join_sentences(beginning: str, rest: str) -> str:
    gap = "" if detect_language([beginning, rest]) == "zh" else " "
    return f"{beginning}{gap}{rest}".strip()


def _sentence_ends(story: str) -> Iterator[int]:
    if letter := _LETTER.search(story):
        for piece in _PIECE.finditer(story):
            # The stop of "1." comes before any letter.
            if piece.end() > letter.start() and _ends_sentence(piece, letter):
                yield piece.end()


def _ends_sentence(piece: re.Match[str], first_letter: re.Match[str]) -> bool:
    stop, following = _FINAL_STOP.search(piece[0][-8:]), _AFTER.match(piece.string, piece.end())
    if not stop or not following or piece[0].startswith("《"):
        return False
    gap, after = following.groups()
    if not after or after[0] in ",;:，、；：。.":
        return False
    # Case tells nothing in a story that has none.
    runs_on = after[0].islower() and not first_letter[0].islower()
    if piece["enclosed"]:
        # A speaker who was named before the quotation is not named again after it.
        names_speaker = (runs_on or piece.start() < first_letter.start()) and _SPEAKER.match(after)
        return not (names_speaker or after[0] == "的" or (runs_on and (stop[1] != "." or piece[0][0] == "(")))
    before = piece.string[max(piece.start() - 10, 0) : piece.start()]
    if "…" in stop[1] or ".." in stop[1]:
        return bool(gap) and after[0].isupper()
    if stop[1][-1] in "。！？" or has_chinese(before[-1:]):
        return True
    if stop[1] != ".":
        return not runs_on
    if _ABBREVIATION.search(before):
        return False
    if _INITIAL.search(before):  # "U.S. Then", but not "U.S. Army" or "J. A. Smith"
        word = _CAPITALISED.match(after)
        return word is not None and word[0].lower() in FUNCTION_WORDS
    if _MAYBE_FINAL_ABBREVIATION.search(before):
        return bool(gap) and not (after[0].islower() or after[0].isdigit())
    # Scraped text often lacks the space, but so do 3.5 and example.com.
    return bool(gap) or not (after[0].islower() or after[0].isdigit())
