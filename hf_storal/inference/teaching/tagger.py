"""How likely it is that a story teaches each theme or lesson. A tag's probability does not depend on the other tags."""

import math
import re
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from hf_storal.errors import UserError
from hf_storal.inference.open import load_pipeline
from hf_storal.inference.pickers.network_bank import CHINESE, ENGLISH
from hf_storal.inference.pickers.picker import Picker, Question, Scores, raise_first, score_each
from hf_storal.inference.pipeline import report_cut
from hf_storal.models.ranking import saying_cut
from hf_storal.models.rows import INPUT, check_story
from hf_storal.models.texts import SURROGATE, as_list, is_chinese, language_of, tidy
from hf_storal.text.words import words

VERSION = 1  # of how tags are scored, so that a stopped job does not mix two ways
THRESHOLD = 0.5
# Every tag is set against these, since some stories make any answer look likely.
BACKGROUND = {
    "en": (
        "honesty", "kindness", "perseverance", "humility", "gratitude", "friendship", "teamwork", "caution", "greed",
        "cleverness", "hard work", "contentment", "self-control", "fairness",
    ),
    "zh": (
        "诚实", "善良", "坚持", "谦虚", "感恩", "友谊", "合作", "谨慎", "贪心", "机智", "勤劳", "知足", "自制", "公平",
    ),
}  # fmt: skip
REFERENCE_STORIES = {"en": ENGLISH, "zh": CHINESE}
LEAST_USUAL_MARGIN = -2.0  # lower is no theme's, but a few words of a plot, which must not be made up for
THEMES_REMEMBERED = 10_000
YES_OR_NO = {"en": ["Yes", "No"], "zh": ["是", "否"]}
QUESTIONS = {  # by language, and by whether the tag is a theme
    ("en", True): "Does this story teach a lesson about {}?",
    ("en", False): 'Is "{}" a moral that this story teaches, and not just something that happens in it?',
    ("zh", True): "这个故事讲的道理和“{}”有关吗？",
    ("zh", False): "“{}”是这个故事教给我们的道理，而不只是故事的情节吗？",
}
_ENDS_SENTENCE = re.compile(r"[.!?。！？][\"'”’」]?$")


class Calibration(NamedTuple):
    slope: float
    midpoint: float  # the margin at even odds

    def probability(self, margin: float) -> float:
        return (1 + math.tanh(self.slope * (margin - self.midpoint) / 2)) / 2


# For the default model, and lists of which a quarter apply. `benchmarks.editing.tagging calibrate` checks them.
FOR_THEMES, FOR_LESSONS = Calibration(1.07, 1.8), Calibration(0.68, 4.3)


class Judged(NamedTuple):
    values: list[float]  # one for each tag
    was_cut: bool


def is_theme(tag: str) -> bool:
    """A word or a phrase, such as "honesty", and not a sentence."""
    return len(words(tag)) <= (2 if _ENDS_SENTENCE.search(tag) else 5)


def checked_tags(tags: Any) -> list[str]:
    given = [tags] if isinstance(tags, str) else None if isinstance(tags, set | frozenset) else as_list(tags)
    if not given or not all(isinstance(tag, str) for tag in given):
        raise UserError("the tags must be a list of one or more texts", "no_tags")
    for number, tag in enumerate(given, 1):
        if SURROGATE.search(tag):
            raise UserError(f"tag {number} holds bytes that are not UTF-8", "not_utf8")
        if not any(map(str.isalnum, tag)):
            raise UserError(f"tag {number} has no words", "empty_candidate")
    return list(map(tidy, given))


def check_threshold(threshold: Any) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise UserError(f"threshold must be a probability from 0 to 1, not {threshold!r}")


def tag_items(tags: Sequence[str], probabilities: Sequence[float], threshold: float) -> list[dict[str, Any]]:
    return [{"tag": tag, "score": p, "applies": p >= threshold} for tag, p in zip(tags, probabilities, strict=True)]


class Tagger:
    """Takes a story, or many, and gives for each `[{"tag", "score", "applies"}, ...]`, in the order of the tags."""

    def __init__(self, picker: Picker) -> None:
        self.picker = picker
        self.usual_margins: dict[tuple[str, str], float] = {}  # by the stories' language, and the theme

    def __call__(self, stories: Any, tags: Any, threshold: float = THRESHOLD) -> Any:
        tags, many = checked_tags(tags), as_list(stories)
        check_threshold(threshold)
        texts = [stories] if many is None else many
        for number, story in enumerate(texts, 1):
            check_story(story, number)
        found: list[Any] = [self.probabilities(story, tags) for story in texts]
        raise_first(found, INPUT)
        report_cut(INPUT, sum(each.was_cut for each in found), len(found))
        tagged = [saying_cut(tag_items(tags, each.values, threshold), each.was_cut) for each in found]
        return tagged[0] if many is None else tagged

    def probabilities(self, story: str, tags: Sequence[str], as_lessons: bool = False) -> Judged | UserError:
        """For texts that are already checked. A model that gives no confidence gives 0 or 1."""
        themes = [] if as_lessons else list(filter(is_theme, tags))
        if self.picker.only_answers_questions:
            return self._asked(story, tags, themes)
        found = self.margins(story, tags, themes)
        if isinstance(found, UserError):
            return found
        fits = (FOR_THEMES if tag in themes else FOR_LESSONS for tag in tags)
        return found._replace(values=[fit.probability(each) for fit, each in zip(fits, found.values, strict=True)])

    def margins(self, story: str, tags: Sequence[str], themes: Sequence[str]) -> Judged | UserError:
        """Each tag's logit above the background's. A theme loses its usual margin, as some would suit any story.

        A sentence keeps it: a retelling suits no other story, and would gain by that.
        """
        language, found = language_of(story), self._above_background(story, tags)
        if isinstance(found, UserError):
            return found
        if error := self._learn_usual_margins(language, themes):
            return error
        usual = (self.usual_margins[language, tag] if tag in themes else 0.0 for tag in tags)
        return found._replace(values=[own - each for own, each in zip(found.values, usual, strict=True)])

    def _learn_usual_margins(self, language: str, themes: Sequence[str]) -> UserError | None:
        if len(self.usual_margins) > THEMES_REMEMBERED:
            self.usual_margins.clear()
        new = [theme for theme in themes if (language, theme) not in self.usual_margins]
        found: list[Any] = [self._above_background(story, new) for story in REFERENCE_STORIES[language]]
        if errors := [each for each in found if isinstance(each, UserError)]:
            return errors[0]
        for theme, *margins in zip(new, *(each.values for each in found), strict=True):
            self.usual_margins[language, theme] = max(fmean(margins), LEAST_USUAL_MARGIN)
        return None

    def _above_background(self, story: str, tags: Sequence[str]) -> Judged | UserError:
        """A row for each tag keeps the tags apart in any model. An engine reads what the rows share only once."""
        rows = [Question(story, list(map(as_answer, [tag, *BACKGROUND[language_of(tag)]]))) for tag in tags]
        return self._judged(rows, lambda scores: float(scores.logits[0] - scores.logits[1:].mean()))

    def _asked(self, story: str, tags: Sequence[str], themes: Sequence[str]) -> Judged | UserError:
        language = language_of(story)
        questions = [QUESTIONS[language, tag in themes].format(" ".join(tag.split())) for tag in tags]
        rows = [Question(f"{tidy(story)} {question}", YES_OR_NO[language], question) for question in questions]
        return self._judged(rows, lambda scores: scores.probabilities[0])

    def _judged(self, rows: list[Question], value_of: Callable[[Scores], float]) -> Judged | UserError:
        found: list[Any] = score_each(self.picker, rows)
        if errors := [each for each in found if isinstance(each, UserError)]:
            return errors[0]
        return Judged(list(map(value_of, found)), any(each.was_cut for each in found))


def as_answer(tag: str) -> str:
    """Written as a moral is, so that "honesty" and "Honesty." are one tag."""
    text = " ".join(tag.split())
    return text[:1].upper() + text[1:] + ("" if _ENDS_SENTENCE.search(text) else "。" if is_chinese(text) else ".")


def load_tagger(model: str | Path | Picker | None = None, scoring: str | None = None, **options: Any) -> Tagger:
    """A function that says which themes or lessons a story teaches. The arguments are those of `load_pipeline`.

    Example:
        ```python
        tag = load_tagger()
        tag("A boy cried wolf for fun. When a wolf came, nobody believed him.", ["honesty", "courage"])
        ```
    """
    return Tagger(load_pipeline(model, scoring, **options).picker)
