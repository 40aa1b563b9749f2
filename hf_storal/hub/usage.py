"""The usage example in a card. But for a blend's or a writer's, it needs transformers alone, not this package."""

import json
import re
from dataclasses import dataclass, replace
from string import Template

from hf_storal.store.records import StageRecord

CHECKPOINT_LINE = re.compile(r'^checkpoint = ".*', re.MULTILINE)
SEVERAL = "several tasks"  # the method of a transfer stage with a head for each

TEXTS = {
    "en": {
        "story": "A crow dropped pebbles into a jar, one by one, until the water rose and she could drink.",
        "moral": "Many small efforts add up.",
        "other_moral": "Never trust a flatterer.",
        "before_gap": "The crow was thirsty, so she looked for ",
        "after_gap": ".",
    },
    "zh": {
        "story": "乌鸦把石子一颗一颗放进瓶里，水慢慢升高，它终于喝到了水。",
        "moral": "遇到困难要动脑筋。",
        "other_moral": "不要轻信奉承的话。",
        "before_gap": "乌鸦口渴了，到处找",
        "after_gap": "喝。",
    },
}

CHOICE = """\
from transformers import pipeline

$checkpoint
choose = pipeline("moral-choice", model=checkpoint, trust_remote_code=True)
story = "$story"
candidates = ["$moral", "$other_moral"]
print(choose({"story": story, "candidates": candidates}))  # best first"""

BLEND = CHOICE.replace("transformers import pipeline", "hf_storal import load_pipeline").replace(
    'pipeline("moral-choice", model=checkpoint, trust_remote_code=True)', "load_pipeline(checkpoint)"
)

CLASSIFICATION = """\
from transformers import AutoModelForSequenceClassification, AutoTokenizer

$checkpoint
tokenizer = AutoTokenizer.from_pretrained(checkpoint, trust_remote_code=True)
model = AutoModelForSequenceClassification.from_pretrained(checkpoint, trust_remote_code=True)
text = "$story"
text_pair = "$moral"  # None for a task with one text
logits = model(**tokenizer(text, text_pair, return_tensors="pt")).logits
print(model.config.id2label[logits.argmax().item()])"""

SEVERAL_TASKS = CLASSIFICATION.replace(
    "print(model.config.id2label[logits.argmax().item()])",
    "print(dict(zip(model.config.id2label.values(), logits[0].tolist())))  # compare only those of one task",
)

INFILLING = """\
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

$checkpoint
tokenizer = AutoTokenizer.from_pretrained(checkpoint)
model = AutoModelForSeq2SeqLM.from_pretrained(checkpoint)
inputs = tokenizer("$before_gap<extra_id_$first_sentinel>$after_gap", return_tensors="pt")
print(tokenizer.decode(model.generate(inputs.input_ids, max_new_tokens=10)[0]))"""

MASKED_WORD = """\
from transformers import pipeline

$checkpoint
fill = pipeline("fill-mask", model=checkpoint)
print(fill(f"$before_gap{fill.tokenizer.mask_token}$after_gap"))"""

CONTINUATION = """\
from transformers import pipeline

$checkpoint
write = pipeline("text-generation", model=checkpoint)
print(write("$before_gap", max_new_tokens=10))"""

MORAL_WRITING = """\
import hf_storal  # adds the task to transformers
from transformers import pipeline

$checkpoint
write = pipeline("moral-writing", model=checkpoint)
print(write("$story"))  # best first"""

STORY_WRITING = MORAL_WRITING.replace(
    'print(write("$story"))  # best first',
    'beginning = "$story"\nprint(write({"moral": "$moral", "beginning": beginning}))',
)


@dataclass(frozen=True)
class Usage:
    """What a checkpoint does. A transfer stage may leave a choice model or a classifier."""

    task: str  # the Hub's name for it
    summary: str
    example: str
    is_language_model: bool = False
    is_network: bool = True


def language_model(task: str, kind: str, example: str) -> Usage:
    return Usage(task, f"This {kind} language model was further pre-trained, as a middle stage.", example, True)


# By how the name of the checkpoint's class ends.
USAGES = {
    ("ForMoralChoice",): Usage(
        "multiple-choice",
        "This model reads a story and picks one of several candidates, such as its moral or its ending.",
        CHOICE,
    ),
    ("Blend",): Usage(
        "multiple-choice",
        "This blend of several models picks a story's moral or ending, and says when it is unsure.",
        BLEND,
        is_network=False,
    ),
    ("Server",): Usage(
        "multiple-choice",
        "This folder names a model behind a server, which picks a story's moral or ending, and holds its scores.",
        BLEND,
        is_network=False,
    ),
    ("ForTransfer",): Usage(
        "text-classification",
        "This classifier is a middle stage: a later stage keeps its backbone and drops its head.",
        CLASSIFICATION,
    ),
    ("ForConditionalGeneration",): language_model("text-generation", "encoder-decoder", INFILLING),
    ("ForCausalLM", "LMHeadModel"): language_model("text-generation", "decoder-only", CONTINUATION),
    ("",): language_model("fill-mask", "masked", MASKED_WORD),
}

# By the stage's method, since a writer's class is a stock one.
WRITERS = {
    "st2mo": Usage("text-generation", "This model reads a story and writes its moral.", MORAL_WRITING),
    "mo2st": Usage(
        "text-generation", "This model writes a story from its moral, first sentence and outline.", STORY_WRITING
    ),
}


def usage_of(record: StageRecord) -> Usage:
    if record.method in WRITERS:
        return WRITERS[record.method]
    if record.method == SEVERAL:
        return replace(USAGES["ForTransfer",], example=SEVERAL_TASKS)
    return next(usage for endings, usage in USAGES.items() if record.architecture.endswith(endings))


def checkpoint_line(repo_id: str | None) -> str:
    return f"checkpoint = {json.dumps(repo_id)}" if repo_id else 'checkpoint = "."  # the folder that holds this card'


def usage_example(record: StageRecord, repo_id: str | None) -> str:
    example = usage_of(record).example
    needs_package = example == CHOICE and record.settings.get("retrieve")  # which alone reads the index
    return Template(BLEND if needs_package else example).substitute(
        TEXTS["zh" if record.data.language == "zh" else "en"],
        checkpoint=checkpoint_line(repo_id),
        first_sentinel=int(record.settings.get("first_sentinel") or 0),
    )


def point_example_at(card: str, repo_id: str) -> str:
    """Change that one line only, so that what the user has added to the card is kept."""
    return CHECKPOINT_LINE.sub(lambda _: checkpoint_line(repo_id), card, count=1)
