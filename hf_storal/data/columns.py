"""Which header means what. Headers match without regard to case, spaces or punctuation."""

import re
from collections.abc import Collection
from functools import lru_cache

from hf_storal.data.options import ReadOptions
from hf_storal.data.text import normalize

# The one column of a file that is only lines of text. It is worded for the message about a missing column.
PLAIN_TEXT = "lines of text with no header"

# Where a file has several names of one role, the earliest wins.
_STORY = ("story", "故事", "故事内容", "fable", "寓言", "寓言故事", "context", "passage")
_TEXT = ("text", "文本", "正文", "内容", "content", "sentence", "句子", "review")
_MORAL = ("moral", "寓意", "道理", "lesson")
_LABEL = ("label", "标签", "answerrightending", "goldlabel", "answer", "answerkey", "correctanswer", "答案", "正确答案")
NAMES = {
    "story": (*_STORY, *_TEXT),
    "moral": _MORAL,
    "text": ("premise", "前提", "sentence1", "句子1", *_TEXT, *_STORY),
    "text_pair": ("textpair", "hypothesis", "假设", "sentence2", "句子2"),
    "label": _LABEL,
    "class": (*_LABEL, "sentiment", "class", "类别"),  # beside candidates, these would be a category, not the answer
}
CANDIDATE_LISTS = ("candidates", "choices", "options", "endings", "morals", "候选", "候选项", "选项")
# Followed by a number or a letter, each of these names one candidate.
MORAL_STEMS = ("moral", "寓意")
CLOZE_STEMS = ("randomfifthsentencequiz", "sentencequiz")
CANDIDATE_STEMS = (*MORAL_STEMS, *CLOZE_STEMS, "candidate", "choice", "option", "ending", "候选项", "候选", "选项", "")
CLOZE_SENTENCES = tuple(f"inputsentence{number}" for number in range(1, 5))
ROC_SENTENCES = tuple(f"sentence{number}" for number in range(1, 6))
CLOZE_IDS = ("inputstoryid", "storyid")
SWAG_CONTEXT, SWAG_START = "sent1", "sent2"

_ONE_CANDIDATE = re.compile(f"({'|'.join(CANDIDATE_STEMS)})([0-9]{{1,4}}|[a-z])")
_KNOWN = frozenset().union(*NAMES.values(), CANDIDATE_LISTS, CLOZE_SENTENCES, ROC_SENTENCES, (SWAG_CONTEXT, SWAG_START))


@lru_cache(maxsize=1024)
def column_key(header: str) -> str:
    return normalize(header) or header.strip()


def candidate_place(key: str) -> tuple[str, str] | None:
    """The stem and the number or letter of a header such as moral3, 选项b or c."""
    match = _ONE_CANDIDATE.fullmatch(key)
    if match is None or key.isdigit() or key in CANDIDATE_LISTS:
        return None
    return match[1], match[2]


def flagged_candidates(options: ReadOptions) -> list[str]:
    """The headers in --candidate_columns, which YAML and Python may also give as one string."""
    named = options.candidate_columns or []
    return [named] if isinstance(named, str) else [str(name) for name in named]


def flag_name(role: str) -> str:
    return "label" if role == "class" else role


def flagged_column(role: str, options: ReadOptions) -> str | None:
    name = getattr(options, f"{flag_name(role)}_column")
    return None if name is None else str(name)


def is_known(header: str, options: ReadOptions) -> bool:
    """Whether a reader could use this column."""
    key = column_key(header)
    flagged = [*flagged_candidates(options), *(flagged_column(role, options) for role in NAMES)]
    return key in _KNOWN or candidate_place(key) is not None or key in {column_key(name) for name in flagged if name}


def find_column(role: str, keys: Collection[str], options: ReadOptions) -> str | None:
    """The key of the column that plays a role. A flag allows only the column that it names."""
    flagged = flagged_column(role, options)
    return next((key for key in ([column_key(flagged)] if flagged else NAMES[role]) if key in keys), None)
