"""A text's key phrases, by RAKE (Rose et al. 2010): runs of content words, ranked by the company that these keep."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from hf_storal.text.words import FUNCTION_WORDS, find_words, fold, normalize

_MAX_WORDS = 4
_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
# Common in any story, and so the key to none.
_NARRATION_WORDS = """
said says say asked replied answered mr mrs ms dr now soon still away along upon oh yes well quite almost onto toward
towards among across around behind beside within near since thus however therefore indeed perhaps rather ago
说道 问道 回答 于是 然后 后来 这时 一天 有一天 一只 一条 一头 一位 一下 起来 出来 之后 以后 正在 正 刚 已
却说 哪 啦 嘛 哦 喂 您 当 用 跟 比 连 后 先 像 一边 这里 那里 这么 那样 现在 怎么样
"""
_SKIPPED = FUNCTION_WORDS | frozenset(_NARRATION_WORDS.split())

Phrase = tuple[str, ...]  # its words, in lower case


def key_phrases(text: str, count: int) -> list[str]:
    """Up to `count` phrases as they are written in the text, in its order. None is part of another."""
    written: dict[Phrase, str] = {}
    uses: Counter[str] = Counter()
    company: Counter[str] = Counter()
    for run in _candidates(text):
        phrase = tuple(fold(word[0]) for word in run)
        written.setdefault(phrase, " ".join(text[run[0].start() : run[-1].end()].split()))
        for word in phrase:
            uses[word] += 1
            company[word] += len(phrase)

    def score(phrase: Phrase) -> tuple[float, int]:
        return math.fsum(company[word] / uses[word] for word in phrase), sum(uses[word] for word in phrase)

    chosen: dict[Phrase, str] = {}
    for phrase in sorted(written, key=score, reverse=True):
        key = normalize(written[phrase])
        if not any(key in other or other in key for other in chosen.values()):
            chosen[phrase] = key
            if len(chosen) == count:
                break
    return [wording for phrase, wording in written.items() if phrase in chosen]


def _candidates(text: str) -> Iterator[list[re.Match[str]]]:
    """A long run is cut into even parts."""
    for run in _runs(text):
        parts = math.ceil(len(run) / _MAX_WORDS)
        for part in range(parts):
            yield run[len(run) * part // parts : len(run) * (part + 1) // parts]


def _runs(text: str) -> Iterator[list[re.Match[str]]]:
    run: list[re.Match[str]] = []
    for word in find_words(text, _WORD):
        is_content = _is_content(word[0])
        if run and (not is_content or text[run[-1].end() : word.start()].strip()):
            yield run
            run = []
        if is_content:
            run.append(word)
    yield run


def _is_content(word: str) -> bool:
    word = fold(word).replace("’", "'")
    return not (word.partition("'")[0] in _SKIPPED or word.endswith("n't"))
