"""Drafts of a quiz's wrong answers: a fact of the plot, the opposite lesson, and morals of other stories."""

import random
import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from hf_storal.data.bundled import bundled_morals
from hf_storal.inference.engine.sampling import Sampling
from hf_storal.inference.writer.asking import languages_of
from hf_storal.inference.writer.generator import Brief
from hf_storal.models.layouts import Prompt
from hf_storal.models.lists import all_items
from hf_storal.models.texts import is_chinese
from hf_storal.text.scripts import is_traditional, traditional
from hf_storal.text.sentences import first_sentence
from hf_storal.text.words import content_words, normalize

PLOT, OPPOSITE, OTHER = "plot", "opposite", "other"
DRAFTS = {PLOT: 2, OPPOSITE: 3}
MAX_TOKENS, SAMPLING = 48, Sampling(temperature=0.7, top_k=40)
LEAST_WORDS, MOST_WORDS = 4, 20
CHARACTERS_A_WORD = {"en": 5.5, "zh": 1.6}
NEAR_IN_LENGTH = 0.15


class Request(NamedTuple):
    question: str  # with a place for the length, in words or in Chinese characters
    lead: str = ""  # how the answer begins. A small model that must begin so does not just say the lesson again
    preface: str = ""


ANY_LANGUAGE = " Use the language of the text above. Write only that sentence."
REQUESTS = {
    (PLOT, "en"): Request(
        "Name one small thing that happens in this story, in a single sentence of about {} words. "
        "Give no lesson. Write only that sentence."
    ),
    (PLOT, "zh"): Request("用一句{}个字左右的话，说出这个故事里发生的一件小事。不要讲道理，只写这一句话。"),
    (PLOT, None): Request("Name one thing that happens in this story, in about {} words." + ANY_LANGUAGE),
    # The examples are model-written.
    (OPPOSITE, "en"): Request(
        "Reply to this last lesson as someone who believes the contrary, in one sentence of about {} words.",
        "Wrong! The truth is:",
        "Each lesson is followed by the reply of someone who believes the contrary.\n\n"
        "Lesson: Think carefully before you act.\n"
        "Reply: Wrong! The truth is: It is best to act on the first impulse.\n\n"
        "Lesson: Greed makes us lose what we have.\n"
        "Reply: Wrong! The truth is: Wanting more is the way to get ahead.\n\n"
        "Lesson: A kindness is never wasted.\n"
        "Reply: Wrong! The truth is: Helping others only brings you trouble.\n\n"
        "Lesson: ",
    ),
    (OPPOSITE, "zh"): Request(
        "请站在完全相反的立场反驳最后这条道理，只写一句话，{}个字左右。",
        "不对！恰恰相反，",
        "每条道理后面，是一个持相反看法的人的反驳。\n\n"
        "道理：做事之前要三思。\n反驳：不对！恰恰相反，想到就做才是聪明的。\n\n"
        "道理：贪心的人会失去已有的东西。\n反驳：不对！恰恰相反，越是贪心，得到的就越多。\n\n"
        "道理：善行总会有回报。\n反驳：不对！恰恰相反，帮助别人只会给自己惹麻烦。\n\n"
        "道理：",
    ),
    (OPPOSITE, None): Request("Write a saying that gives the opposite advice, in about {} words." + ANY_LANGUAGE),
}
# A server can't be made to begin with the lead, and writes it out.
_LEAD = re.compile(r"(?i)^(?:[\s*]*(?:(?:reply|反驳|反駁)[:：]|(?:wrong|不对)[!！]|the truth is[:,]|恰恰相反[，,]))+")
_WHOLE = re.compile(r"[.!。！][\"”’」]?$")
_MARKUP = re.compile(r"[<>*#_\ufffd]")


def language_in(text: str) -> str:
    """A short text could be in several. English then comes first."""
    likely = languages_of(text)
    return "en" if "en" in likely else min(likely)


def is_in(language: str, text: str) -> bool:
    if language in CHARACTERS_A_WORD:
        return is_chinese(text) == (language == "zh")
    return language in languages_of(text)


def in_script_of(text: str, story: str) -> str:
    return traditional(text) if is_traditional(story) else text


def brief_for(kind: str, source: str, language: str, characters: float) -> Brief:
    """For a sentence of about that length, from the story or else the moral."""
    request, a_word = REQUESTS.get((kind, language)) or REQUESTS[kind, None], CHARACTERS_A_WORD.get(language, 6)
    count = min(max(characters / a_word, LEAST_WORDS), MOST_WORDS)
    question = request.question.format(round(count * a_word if language == "zh" else count))
    return Brief(source, Prompt(question, request.lead or question, language == "zh"), MAX_TOKENS, 1, request.preface)


def sound_drafts(drafts: Iterable[str], language: str) -> list[str]:
    """Each one's first sentence, if that is whole, in the language, and read back from a file as it is."""
    lines = (_LEAD.sub("", draft).strip().partition("\n")[0].strip("* ") for draft in drafts)
    unquoted = (line[1:].rstrip('"”') if line.startswith(('"', "“")) else line for line in lines)
    texts = (" ".join(first_sentence(line)[0].split()) for line in unquoted)
    return [
        text[:1].upper() + text[1:]
        for text in texts
        if _WHOLE.search(text) and not _MARKUP.search(text) and is_in(language, text) and is_one_option(text)
    ]


def is_one_option(text: str) -> bool:
    return [item.text for item in all_items([text, "x"])] == [text, "x"]


@cache
def stock_morals(language: str) -> list[str]:
    """The bank's are all of middling length, so short and long ones join them. They are model-written too."""
    if language not in CHARACTERS_A_WORD:
        return []
    sayings = Path(__file__).with_name(f"sayings_{language}.txt").read_text("utf-8").splitlines()
    return [*bundled_morals(language), *sayings]


def other_morals(
    pool: Sequence[str], story: str, moral: str, scales: Sequence[float], draw: random.Random
) -> list[list[str]]:
    """Those that share no word with the moral, in an order for each scale of its length.

    First come the ones of that length that share a word with the story, and so tempt.
    """
    own, told = set(content_words(moral)), set(content_words(story))
    words = {text: content_words(text) for text in draw.sample(pool, len(pool))}
    unlike = [text for text in words if own.isdisjoint(words[text]) and normalize(text) != normalize(moral)]

    def distance(length: float, text: str) -> tuple[bool, int, bool]:
        is_on_other_side = (len(text) < len(moral)) != (length < len(moral))
        return is_on_other_side, int(abs(len(text) / length - 1) / NEAR_IN_LENGTH), told.isdisjoint(words[text])

    return [sorted(unlike, key=partial(distance, scale * len(moral))) for scale in scales]


def ending_as(text: str, moral: str) -> str:
    """With a full stop only if the moral has one, or that would tell them apart."""
    if not _WHOLE.search(moral):
        return text.rstrip(".。")
    return text if _WHOLE.search(text) or text.endswith(("?", "？")) else text + ("。" if is_chinese(text) else ".")
