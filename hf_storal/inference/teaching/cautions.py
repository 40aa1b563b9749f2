"""What a quiz item's `warning` may say. A file has the English, and pages for readers of Chinese translate it."""

from typing import Any

MAY_BE_RIGHT = "A wrong answer may be right too."
MAY_NOT_FIT = "The model doubts that the moral fits this story."
LENGTH_SHOWS = "The right answer stands out by its length."
LANGUAGE_SHOWS = "The right answer is not in the story's language."
TOO_FEW = "There are fewer than three wrong answers."
WRITTEN = "A model wrote the right answer."

_CHINESE = {
    MAY_BE_RIGHT: "有一个干扰项可能也是对的。",
    MAY_NOT_FIT: "模型怀疑这条寓意与故事不符。",
    LENGTH_SHOWS: "正确答案的长短与其他选项相差较大。",
    LANGUAGE_SHOWS: "正确答案与故事的语言不同。",
    TOO_FEW: "干扰项不足三个。",
    WRITTEN: "正确答案由模型撰写。",
}


def note_on(item: dict[str, Any], language: str) -> str:
    """For whoever holds the key. A teacher's own words in `warning` stay as they are."""
    note = " ".join(filter(None, [WRITTEN if item["moral_source"] == "written" else "", item["warning"]]))
    for english, chinese in _CHINESE.items() if language == "zh" else ():
        note = note.replace(english, chinese)
    return note
