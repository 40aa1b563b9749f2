"""A model's raw output as text that a reader can be shown."""

import re

from hf_storal.data.text.words import HAN
from hf_storal.models.layouts import Prompt

# Control tokens are never drawn, but a model can still spell one out.
SPELLED_CONTROL = re.compile(r"<extra_id_\d+>|</?s>|<pad>|<unk>|<\|\w+\|>|\[(?:CLS|SEP|MASK|PAD|UNK)\]|\ufffd")
PREAMBLE = re.compile(
    r"^\W*(?:(?:the )?(?:moral|lesson)(?: of (?:the|this) (?:story|fable|tale))?(?: is(?: that)?\b|:)"
    r"|(?:这[个则篇]?)?(?:故事|寓言)(?:告诉我们|说明)|寓意[:：])[\s:：,，]*",
    re.IGNORECASE,
)
WIDE = f"[{HAN}\u3000-\u303f\uff00-\uffef“”…]"
SPACE_BESIDE_WIDE = re.compile(f"(?<={WIDE}) +| +(?={WIDE})")
FOLDED_MARK = re.compile(f"(?<=[{HAN}]) ?([,?!;:])")
WIDE_MARKS = str.maketrans(",?!;:", "，？！；：")


def clean(text: str, prompt: Prompt, is_one_line: bool) -> str:
    if prompt.is_chinese:  # BERT's tokenizer spaces the characters out, and sentencepiece makes the marks narrow
        text = SPACE_BESIDE_WIDE.sub("", FOLDED_MARK.sub(lambda mark: mark[1].translate(WIDE_MARKS), text))
    for echo in (prompt.question, prompt.lead):
        text = re.sub(re.escape(echo), "", text, flags=re.IGNORECASE)
    text = SPELLED_CONTROL.sub("", text).strip()
    if not is_one_line:
        return text
    line = " ".join(PREAMBLE.sub("", text).partition("\n")[0].split()).strip("*")
    if line.startswith(('"', "“")) and not re.search('["“”]', line[1:-2]):
        line = re.sub('["“”]', "", line)
    return line[:1].upper() + line[1:]
