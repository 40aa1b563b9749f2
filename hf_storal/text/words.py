"""Words and comparable forms of Chinese and English text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Literal

import rjieba

Language = Literal["zh", "en"]


HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_HAN_CHARACTER = re.compile(f"[{HAN}]")
_LATIN_WORD = re.compile("[A-Za-z]+")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")

_FUNCTION_WORDS = """
a about above after again against all also always am an and another any anyone anything are aren't as at be because
been before being below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't
down during each either else even ever every everyone everything few for from further get gets got had has have
having he her here hers herself him himself his how i if in into is isn't it its itself just let made make makes
many may me might more moral most much must my myself neither never no nor not of off often on once one ones oneself
only or other others our ours ourselves out over own people person same shall she should shouldn't so some someone
something sometimes story such than that the their theirs them themselves then there these they thing things this
those though through to too under until up upon us very was wasn't we were what whatever when where whether which
while who whom whose why will with without won't would yet you your yours yourself
的 地 得 了 着 过 是 在 有 和 与 及 或 而 且 但 却 也 都 就 才 还 又 再 更 最 很 太 不 没 别 要 会 能 可 应 该 把 被
让 使 给 对 向 从 到 于 以 为 因 所 之 其 这 那 此 某 每 各 些 个 一 我 你 他 她 它 们 人 者 事 中 上 下 里 时 去 来
做 说 吗 呢 吧 啊 呀 么 则 便 只 并 将 等 谁 总 常 我们 你们 他们 她们 它们 自己 别人 他人 人们 有些 有的 那些 这些
这个 那个 这样 那样 这种 那种 这是 这则 一个 一些 一种 一样 一定 什么 怎么 怎样 如何 为什么 因为 所以 因此 如果 那么
但是 可是 然而 而是 而且 并且 或者 虽然 即使 只有 只要 不要 不能 不会 不是 不可 不该 不仅 没有 就是 还是 也是 都是
总是 才能 可以 可能 能够 应该 应当 必须 需要 往往 常常 经常 有时 有时候 时候 已经 非常 十分 任何 所有 一切 事情 东西
对于 为了 由于 否则 无论 不管 其实 故事 寓言 说明 告诉 道理 适用 意思
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())


def detect_language(texts: Iterable[str]) -> Language:
    """Chinese when the first texts have more Chinese characters than Latin words."""
    sample = " ".join(text[:1000] for text in islice(texts, 1000))
    return "zh" if len(_HAN_CHARACTER.findall(sample)) > len(_LATIN_WORD.findall(sample)) else "en"


def has_chinese(text: str) -> bool:
    return _HAN_CHARACTER.search(text) is not None


def fold(text: str) -> str:
    """Lower case, with full-width and other compatibility forms made plain."""
    return unicodedata.normalize("NFKC", text).casefold()


def normalize(text: str) -> str:
    """The text without case, spaces or punctuation: equal for two copies of one story."""
    return _NOT_ALPHANUMERIC.sub("", fold(text))


def words(text: str) -> list[str]:
    """Lower-case words, without punctuation."""
    text = fold(text).replace("’", "'")
    return [match[0] for match in find_words(text, _WORD)]


def find_words(text: str, word: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """The matches of `word`, with Chinese cut into its words first, since it has no spaces."""
    starts = [start for _, start, _ in rjieba.tokenize(text)] if has_chinese(text) else []
    # Only the cuts beside a Chinese character: jieba would also cut up "don't" and "café".
    cuts = [start for start in starts[1:] if _HAN_CHARACTER.search(text, start - 1, start + 1)]
    for start, end in pairwise([0, *cuts, len(text)]):
        yield from word.finditer(text, start, end)


def content_words(text: str) -> list[str]:
    """The words that say what a text is about."""
    return [base for word in words(text) if word not in FUNCTION_WORDS and (base := _content_part(word))]


def terms(text: str) -> list[str]:
    """Content words, and the characters of Chinese ones, which relate 贪心 to 贪婪."""
    whole = content_words(text)
    return whole + [character for word in whole if len(word) > 1 and has_chinese(word) for character in word]


def _content_part(word: str) -> str:
    base = word.partition("'")[0]
    return "" if base in FUNCTION_WORDS else base


def one_line(text: object) -> str:
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return " ".join(printable.split())
