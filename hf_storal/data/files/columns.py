"""Which header means what. Headers match without regard to case, spaces, punctuation or Chinese script."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from hf_storal.data.files.read_options import ReadOptions
from hf_storal.text.scripts import simplified
from hf_storal.text.words import normalize

_LONGEST_CHINESE_NAME = 12  # every cell of a table is looked at as a header, and converting them all would be slow
REMEMBERED_CHARACTERS = 200  # a longer header is not cached, so that long texts are not kept alive
# The one column of a file that is only lines of text. It is worded for the message about a missing column.
PLAIN_TEXT = "lines of text with no header"

# Where a file has several names of one role, the earliest wins.
_STORY = ("story", "故事", "故事内容", "fable", "寓言", "寓言故事", "context", "passage")
_TEXT = ("text", "文本", "正文", "内容", "content", "sentence", "句子", "review")
_MORAL = ("moral", "寓意", "道理", "lesson")
_LABEL = ("label", "标签", "answerrightending", "goldlabel", "answer", "answerkey", "correctanswer", "答案", "正确答案")
_OTHER_LABEL = (
    "rightanswer", "correct", "correctoption", "correctchoice", "correctindex", "gold", "answeridx",
    "answerindex", "correctanswerid", "correctanswernum", "正确选项",
)  # fmt: skip
NAMES = {
    "story": (*_STORY, *_TEXT),
    "moral": _MORAL,
    "text": ("premise", "前提", "sentence1", "句子1", *_TEXT, *_STORY),
    "text_pair": ("textpair", "hypothesis", "假设", "sentence2", "句子2"),
    "label": (*_LABEL, *_OTHER_LABEL),
    "class": (*_LABEL, "sentiment", "class", "类别"),  # beside candidates, these would be a category, not the answer
}
CANDIDATE_LISTS = ("candidates", "choices", "options", "endings", "morals", "候选", "候选项", "选项")
# Followed by a number or a letter, each of these names one candidate.
MORAL_STEMS = ("moral", "寓意")
CLOZE_STEMS = ("randomfifthsentencequiz", "sentencequiz")
CANDIDATE_STEMS = (*MORAL_STEMS, *CLOZE_STEMS, "candidate", "choice", "option", "ending", "候选项", "候选", "选项", "")
CLOZE_SENTENCES = tuple(f"inputsentence{number}" for number in range(1, 5))
ROC_SENTENCES = tuple(f"sentence{number}" for number in range(1, 6))
TITLES = ("title", "storytitle", "标题", "篇名")
CLOZE_IDS = ("inputstoryid", "storyid")
SWAG_CONTEXT, SWAG_START = "sent1", "sent2"
# The writing tasks.
SOURCES, TARGETS = ("source", "input"), ("target", "output")
BEGINNINGS, OUTLINES = ("beginning", "开头"), ("outline", "大纲", "提纲")

# The names below have other meanings too, so they count only where those above are absent.
SCIQ_SUPPORT = "support"
OTHER_STORIES = (
    "ctx", "article", "paragraph", "paragraphs", "document", "documents", "dialogue", "narrative", "florespassage",
    "premise", "文章", "短文", "材料", SCIQ_SUPPORT,
)  # fmt: skip
QUESTIONS = ("question", "questionstem", "questiontext", "stem", "query", "goal", "问题", "题目", "题干")
QUESTION_LIST = "questions"
FLAT_TEXTS, FLAT_SIGNS = "choicestext", "choiceslabel"  # {"choices": {"text", "label"}} once it is flattened
_ENDINGS = ("continuation", "结局", "结尾")
OTHER_CANDIDATE_LISTS = (
    "choice", "questionchoices", FLAT_TEXTS, "answerchoices", "answeroptions", "answers", "continuations", *_ENDINGS,
)  # fmt: skip
OTHER_CANDIDATE_STEMS = ("answer", "mcanswer", "choices", "options", "solution", "sol", "op", "答案", *_ENDINGS)
ENDING_KEY = re.compile(rf"(?:^|story|right|correct|wrong|alt|alternative)ending|sentencequiz|{'|'.join(_ENDINGS)}")
# Wrong candidates, beside a column that holds the right one's text.
_WRONG = ("distractor", "incorrectanswer", "wronganswer", "wrongmoral", "wrongending", "incorrect", "wrong")
DISTRACTOR_LISTS = (*_WRONG, *(f"{name}s" for name in _WRONG[:5]), "干扰项", "错误选项", "错误答案")
RIGHT_TEXTS = (
    "correctanswer", "rightanswer", "correctmoral", "rightmoral", "correctending", "rightending", "correct", "right",
    "正确答案", "正确选项", "answer", "答案", *_MORAL,
)  # fmt: skip

_ONE_CANDIDATE = re.compile(f"({'|'.join(CANDIDATE_STEMS + OTHER_CANDIDATE_STEMS)})([0-9]{{1,4}}|[a-z])")
_DISTRACTOR = re.compile(f"(?:{'|'.join(DISTRACTOR_LISTS)})(?:[0-9]{{1,4}}|[a-h])?")
_KNOWN = frozenset().union(
    *NAMES.values(),
    *(CANDIDATE_LISTS, CLOZE_SENTENCES, ROC_SENTENCES, (SWAG_CONTEXT, SWAG_START)),
    *(OTHER_STORIES, QUESTIONS, OTHER_CANDIDATE_LISTS, SOURCES, TARGETS, BEGINNINGS, OUTLINES),
)


def column_key(header: str) -> str:
    return _remembered_key(header) if len(header) <= REMEMBERED_CHARACTERS else _remembered_key.__wrapped__(header)


@lru_cache(maxsize=1024)
def _remembered_key(header: str) -> str:
    key = normalize(header)
    return simplified(key) if 0 < len(key) <= _LONGEST_CHINESE_NAME else key or header.strip()


def candidate_place(key: str) -> tuple[str, str] | None:
    """The stem and the number or letter of a header such as moral3, 选项b or c."""
    match = _ONE_CANDIDATE.fullmatch(key)
    if match is None or key.isdigit() or key in CANDIDATE_LISTS or key in OTHER_CANDIDATE_LISTS:
        return None
    return match[1], match[2]


def is_distractor(key: str) -> bool:
    return _DISTRACTOR.fullmatch(key) is not None


def is_answer(key: str) -> bool:
    """Whether a column holds a moral, candidates or a label, which a reader of stories alone has no use for."""
    is_candidate = key in CANDIDATE_LISTS + OTHER_CANDIDATE_LISTS or candidate_place(key) or is_distractor(key)
    return bool(is_candidate) or key in NAMES["moral"] + NAMES["class"]


def first_of(names: Iterable[str], keys: Collection[str]) -> str | None:
    return next((name for name in names if name in keys), None)


def flagged_candidates(options: ReadOptions) -> list[str]:
    """The headers in --candidate_columns, which YAML and Python may also give as one string."""
    named = options.candidate_columns or []
    return [named] if isinstance(named, str) else [str(name) for name in named]


def flag_name(role: str) -> str:
    return "label" if role == "class" else role


def flagged_column(role: str, options: ReadOptions) -> str | None:
    name = getattr(options, f"{flag_name(role)}_column")
    return None if name is None else str(name)


def question_key(keys: Collection[str], options: ReadOptions) -> str | None:
    return first_of([column_key(options.question_column)] if options.question_column else QUESTIONS, keys)


def is_known(header: str, options: ReadOptions) -> bool:
    """Whether a reader could use this column."""
    key = column_key(header)
    flagged = [*flagged_candidates(options), *(flagged_column(role, options) for role in (*NAMES, "question"))]
    is_candidate = candidate_place(key) is not None or is_distractor(key)
    return key in _KNOWN or is_candidate or key in {column_key(name) for name in flagged if name}


def find_column(role: str, keys: Collection[str], options: ReadOptions) -> str | None:
    """The key of the column that plays a role. A flag allows only the column that it names."""
    flagged = flagged_column(role, options)
    return first_of([column_key(flagged)] if flagged else NAMES[role], keys)
