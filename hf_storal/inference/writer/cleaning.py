"""A model's raw output as text that a reader can be shown."""

import re

from hf_storal.models.layouts import Prompt
from hf_storal.text.words import HAN, words

# Control tokens are never drawn, but a model can still spell one out.
SPELLED_CONTROL = re.compile(r"<extra_id_\d+>|</?s>|<pad>|<unk>|<\|\w+\|>|\[(?:CLS|SEP|MASK|PAD|UNK)\]|\ufffd")
PREAMBLE = re.compile(
    r"^\W*(?:(?:the )?(?:moral|lesson)(?: of (?:the|this) (?:story|fable|tale))?(?: is(?: that)?\b|:)"
    r"|(?:这[个则篇]?)?(?:故事|寓言)(?:告诉我们|说明)(?:了(?![解不]))?|寓意[:：])[\s:：,，]*",
    re.IGNORECASE,
)
WIDE = f"[{HAN}\u3000-\u303f\uff00-\uffef“”…]"
SPACE_BESIDE_WIDE = re.compile(f"(?<={WIDE}) +| +(?={WIDE})")
FOLDED_MARK = re.compile(f"(?<=[{HAN}]) ?([,?!;:])")
WIDE_MARKS = str.maketrans(",?!;:", "，？！；：")
ECHO_WORDS = 3


def without_echo(text: str, prompt: str) -> str:
    """A short prompt, such as "so", is also an ordinary word, and counts as an echo only where it opens the text."""
    start = "" if len(words(prompt)) >= ECHO_WORDS else r"^\s*"
    end = "(?![a-z0-9])" if prompt[-1:].isascii() and prompt[-1:].isalnum() else ""
    return re.sub(start + re.escape(prompt) + end, "", text, flags=re.IGNORECASE)


def clean(text: str, prompt: Prompt, is_one_line: bool) -> str:
    if prompt.is_chinese:  # BERT's tokenizer spaces the characters out, and sentencepiece makes the marks narrow
        text = SPACE_BESIDE_WIDE.sub("", FOLDED_MARK.sub(lambda mark: mark[1].translate(WIDE_MARKS), text))
    for echo in (prompt.question, prompt.lead):
        text = without_echo(text, echo)
    text = SPELLED_CONTROL.sub("", text).strip()
    if not is_one_line:
        return text
    line = " ".join(PREAMBLE.sub("", text).partition("\n")[0].split()).strip("*")
    if line.startswith(('"', "“")) and not re.search('["“”]', line[1:-2]):
        line = re.sub('["“”]', "", line)
    return line[:1].upper() + line[1:]
