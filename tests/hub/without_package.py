"""Use pushed checkpoints and data as someone who never installed hf-storal would.

Run as a script, it reads a JSON request on stdin and prints what it saw as JSON.
"""

import contextlib
import gc
import io
import json
import re
import sys
from pathlib import Path

import datasets
import torch
import transformers as tf
from huggingface_hub import ModelCard

STORY = "狐狸夸乌鸦的歌声好听，乌鸦一张嘴，肉就掉了下来。"
CANDIDATES = ["不要轻信奉承的话。", "团结就是力量。", "做事要有耐心。"]


@torch.no_grad()
def logits_of(checkpoint, auto_class, **options):
    model = getattr(tf, auto_class).from_pretrained(checkpoint, **options)
    if hasattr(model.config, "scoring"):
        inputs = tf.AutoProcessor.from_pretrained(checkpoint, **options)(STORY, CANDIDATES)
    else:
        inputs = tf.AutoTokenizer.from_pretrained(checkpoint, **options)(STORY, return_tensors="pt")
    if auto_class == "AutoModelForSeq2SeqLM":
        inputs["labels"] = inputs["input_ids"]
    return model(**inputs).logits.flatten()[:200].tolist()


def run_example(markdown):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(re.search(r"```python\n(.*?)```", markdown, re.DOTALL)[1], {})
    return printed.getvalue().strip()


def run_local_example(folder):
    with contextlib.chdir(folder):
        return run_example(Path("README.md").read_text(encoding="utf-8"))


def observe(models, folders, chooser, manual):
    choose = tf.pipeline("moral-choice", model=chooser, trust_remote_code=True)
    return {
        "logits": {name: logits_of(name, auto_class, trust_remote_code=True) for name, auto_class in models.items()},
        "examples": {name: run_example(ModelCard.load(name).text) for name in models},
        "local_examples": {name: run_local_example(folder) for name, folder in folders.items()},
        "manual": run_example(manual),
        "ranking": choose({"story": STORY, "candidates": CANDIDATES}),
        "rows": datasets.load_dataset("user/storal-zh", "cpt")["test"].to_list(),
    }


if __name__ == "__main__":
    gc.disable()  # it would walk every imported library again and again
    sys.modules["hf_storal"] = None  # any import of it now fails
    datasets.config.USE_PARQUET_EXPORT = False  # that look-up would not go to HF_ENDPOINT
    print(json.dumps(observe(**json.load(sys.stdin))))
