"""Make a release's archive with that release's own code: `python make_fixtures.py NAME`, with it on PYTHONPATH.

NAME.tar.xz holds what the release stored, and in `expected.json` the values that it gave. This script is written for
c7b0309; the one that made 23e0699.tar.xz is in the history of this file.
"""

import contextlib
import dataclasses
import io
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import tokenizers
import torch
import transformers as tf
import yaml
from hf_storal.inference.journal import Journal

import hf_storal
from hf_storal import ChoiceTrainer, load_pipeline
from hf_storal.cli import main
from hf_storal.data.arguments import DataArguments
from hf_storal.data.bundled import sample_pairs
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import defaults_of
from tests import tiny_models
from tests.hub.client import use_loopback_hub
from tests.hub.server import Repo
from tests.rows import read_jsonl, write_jsonl

HERE = Path(__file__).resolve().parent
PAIRS = [
    {"story": pair["story"][: 80 + 30 * (index % 3)].strip(), "moral": pair["moral"]}
    for index, pair in enumerate(sample_pairs("en")[:14])
]
ROWS = [
    {
        "story": pair["story"],
        "candidates": [PAIRS[(index + place - index % 2) % len(PAIRS)]["moral"] for place in range(2 + index % 3)],
        "label": index % 2,
        "topic": ("animals", "people", "寓言")[index % 3],
    }
    for index, pair in enumerate(PAIRS)
]
CHINESE = {"story": "狼来了，羊跑了。", "candidates": ["要诚实。", "不要说谎，要勇敢。"], "label": 0, "topic": "寓言"}
# Stories that end with their own moral, so that shared words earn a weight in a blend.
ECHOES = [{**row, "story": f"{row['story'][:30]} {row['candidates'][row['label']]}"} for row in ROWS[9:]]
FILES = {
    "train.jsonl": [*ROWS[:9], CHINESE],
    "test.jsonl": ROWS[9:],
    "further.jsonl": [{**row, "story": row["story"][:50]} for row in ROWS[8:]],
    "echoes.jsonl": ECHOES,
    "pairs.jsonl": PAIRS[:9],
    "test-pairs.jsonl": PAIRS[9:12],
    # A batch of `predict` has 64 rows.
    "many.jsonl": [{**ROWS[index % len(ROWS)], "story": PAIRS[index // 5]["story"], "n": index} for index in range(70)],
}
LINES = [text for row in [*ROWS, CHINESE] for text in (row["story"], *row["candidates"])]
LINES += ["What is the moral of this story? The moral of the story is: (A) (B) (C) (D)", "这个故事告诉我们："]
CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}<|endoftext|>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)

# The tests serve `hub/` as the Hub. The retriever is there, since an index names a folder by its absolute path.
EMBEDDER, PUBLISHED = "fixtures/embedder", "fixtures/picker"
SETTINGS = "--per_device_train_batch_size 2 --learning_rate 0.02 --max_seq_length 256 --disable_tqdm true"
DATA = "--train_file train.jsonl --validation_file train.jsonl"
CHOICE = f"{DATA} {SETTINGS} --max_steps 40"
WRITING = f"--train_file pairs.jsonl --test_file test-pairs.jsonl --task st2mo {SETTINGS} --max_steps 40"
BLEND = "--validation_file train.jsonl further.jsonl echoes.jsonl --test_file test.jsonl --precision float32"
PICKERS = {
    **{
        f"gpt2-{scoring}": f"choice --model_name_or_path base/gpt2 {CHOICE} --scoring {scoring}"
        for scoring in ("likelihood", "marker", "pair", "options", "embedding")
    },
    "chat-options": f"choice --model_name_or_path base/chat {CHOICE} --scoring options",
    "t5-options": f"choice --model_name_or_path base/t5 {CHOICE} --scoring options",
    "t5-embedding": f"choice --model_name_or_path base/t5 {CHOICE} --scoring embedding",
    "bert-embedding": f"choice --model_name_or_path {EMBEDDER} {CHOICE} --scoring embedding",
    "grouped": (
        f"choice --model_name_or_path base/t5 {CHOICE} --scoring pair "
        "--test_file test.jsonl further.jsonl --group_by topic"
    ),
}
LATER_STAGES = {
    "retrieval": f"choice --model_name_or_path {PUBLISHED} {CHOICE} --retrieve 2 --retriever {EMBEDDER}",
    "blend": (
        "blend --members stages/gpt2-likelihood stages/gpt2-embedding overlap --cheap_members 2 3 "
        f"--cascade_loss 0 --scores_dir scores {BLEND}"
    ),
    "hub-blend": f"blend --members {PUBLISHED} overlap {BLEND}",
}
WRITERS = {
    "gpt2-writer": f"generation --model_name_or_path base/gpt2 {WRITING} --max_target_length 8 --prompt So:",
    "t5-writer": f"generation --model_name_or_path base/t5 {WRITING} --max_target_length 8",
}
EXPORTS = {"onnx/embedding": "stages/bert-embedding", "onnx/chat": "stages/chat-options"}
STOPPED = f"choice --model_name_or_path base/gpt2 {DATA} {SETTINGS} --num_train_epochs 2 --output_dir"
HALF_DONE = "predict stages/gpt2-pair many.jsonl --keep n --output"
RECIPE = {
    "description": "A tiny grid.",
    "seeds": [1, 2],
    "defaults": {"model_name_or_path": "base/t5", "train_file": "train.jsonl", "max_steps": 2, "max_seq_length": 256},
    "stages": {
        "stories": {"kind": "continual"},
        "after": {
            **{"kind": "choice", "parent": "stories", "validation_file": "train.jsonl", "test_file": "test.jsonl"},
            "grid": {"learning_rate": [0.001, 0.03]},
        },
    },
}
# Another processor's last digits must not be able to change a pick, or whether it is unsure.
MARGIN = 1e-4


def byte_pairs(special_tokens):
    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(LINES, vocab_size=500, special_tokens=special_tokens, show_progress=False)
    model = json.loads(learner.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(merge) for merge in model["merges"]]}


def make_bases():
    tiny_models.sample_lines = lambda: LINES
    tiny_models.T5_SHAPE.update(d_model=8, d_kv=4, d_ff=12, num_layers=1)
    # Wide initial weights, so that a random model's scores depend visibly on its input.
    tiny_models.ENCODER_SHAPE.update(hidden_size=8, intermediate_size=12, initializer_range=0.8)
    tiny_models.make_t5(Path("base/t5"))
    tokenizer = tf.GPT2Tokenizer(**byte_pairs(["<|endoftext|>"]))
    shape = {"n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 256, "initializer_range": 0.4}
    config = tf.GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **shape)
    tiny_models.save(Path("base/gpt2"), tf.GPT2LMHeadModel, config, tokenizer)
    tokenizer.chat_template = CHAT_TEMPLATE
    shape = tiny_models.ENCODER_SHAPE | {"num_hidden_layers": 1, "tie_word_embeddings": True}
    config = tf.LlamaConfig(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **shape)
    tiny_models.save(Path("base/chat"), tf.LlamaForCausalLM, config, tokenizer)
    embedder = tiny_models.make_bert(Path("hub", EMBEDDER), tf.BertModel)
    modules = [("", "Transformer"), ("1_Pooling", "Pooling")]
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules]
    (embedder / "modules.json").write_text(json.dumps(modules))
    (embedder / "1_Pooling").mkdir()
    (embedder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')


def publish(hub, repo_id):
    folder = Path("hub", repo_id)
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    hub.models[repo_id] = Repo(files=files)


def run(command):
    """Its stdout."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(command.split()) == 0, command
    return printed.getvalue()


def rows_of(command):
    return [json.loads(line) for line in run(command).splitlines()]


def checked(predictions):
    for row in predictions:
        second, best = sorted(row["probabilities"])[-2:]
        assert best - second > MARGIN, row
    return predictions


def predictions_of(model):
    predictions = checked(rows_of(f"predict {model} test.jsonl"))
    thresholds = load_pipeline(model).thresholds([row["story"] for row in FILES["test.jsonl"]])
    for row, threshold in zip(predictions, thresholds, strict=True):
        assert threshold is None or abs(row["confidence"] - threshold) > MARGIN, row
    return predictions


def interrupt(command, owner, method, is_time):
    """Run the command, and press Ctrl-C in the first call of that method for which it is time."""
    real = getattr(owner, method)

    def stopping(self, *args, **kwargs):
        if is_time(self):
            raise KeyboardInterrupt
        return real(self, *args, **kwargs)

    with mock.patch.object(owner, method, stopping):
        assert main(command.split()) == 130
    return command


def stopped_stage(elsewhere):
    run(f"{STOPPED} {elsewhere}")
    command = interrupt(f"{STOPPED} stopped", ChoiceTrainer, "training_step", lambda it: it.state.global_step == 7)
    return {"command": command, "predictions": predictions_of(elsewhere)}


def half_done_predict(elsewhere):
    run(f"{HALF_DONE} {elsewhere}")
    command = interrupt(f"{HALF_DONE} picks.jsonl", Journal, "add", lambda journal: journal.path.exists())
    return {"command": command, "predictions": checked(read_jsonl(elsewhere))}


def own_defaults(kind):
    """Less those that a config only inherits from TrainingArguments, which are the installed transformers' own."""
    declaring = [each for each in KINDS[kind].config.__mro__ if each.__module__.startswith("hf_storal")]
    own = {name for each in declaring for name in vars(each).get("__annotations__", {})}
    own |= {field.name for field in dataclasses.fields(DataArguments)}
    return {name: value for name, value in sorted(defaults_of(kind).items()) if name in own}


def make_everything(hub, elsewhere):
    make_bases()
    publish(hub, EMBEDDER)
    for name, rows in FILES.items():
        write_jsonl(Path(name), rows)
    Path("recipe.yaml").write_text(yaml.safe_dump(RECIPE, sort_keys=False))

    stages = PICKERS | LATER_STAGES | WRITERS
    commands = {name: f"{command} --output_dir stages/{name}" for name, command in stages.items()}
    results = {name: json.loads(run(commands[name])) for name in PICKERS}
    at_home = shutil.ignore_patterns(".*", "*.jsonl", "*.npy")
    shutil.copytree("stages/gpt2-pair", Path("hub", PUBLISHED), ignore=at_home)
    publish(hub, PUBLISHED)
    results |= {name: json.loads(run(commands[name])) for name in LATER_STAGES | WRITERS}
    for folder, model in EXPORTS.items():
        run(f"export {model} --output_dir {folder}")
    pickers = [*(f"stages/{name}" for name in stages if name not in WRITERS), *EXPORTS]
    writing = [f"write stages/{name} test-pairs.jsonl --ranker overlap --seed 3 --num_samples 2" for name in WRITERS]
    run("data build storal-zh --sample --output_dir built")
    run("run recipe.yaml --output_dir run")
    run("report run")
    expected = {
        "commands": commands,
        "results": results,
        "checkpoints": [f"stages/{name}" for name in PICKERS],
        "predictions": {model: predictions_of(model) for model in pickers},
        "written": {command: rows_of(command) for command in writing},
        "stopped": stopped_stage(elsewhere / "whole"),
        "half_done": half_done_predict(elsewhere / "whole.jsonl"),
        "defaults": {kind: own_defaults(kind) for kind in KINDS},
    }
    Path("expected.json").write_text(json.dumps(expected, indent=1))


def check_no_paths():
    places = [tempfile.gettempdir(), sys.prefix, Path(hf_storal.__file__).parents[1], HERE, "127.0.0.1"]
    for path in filter(Path.is_file, Path().rglob("*")):
        assert not any(str(place).encode() in path.read_bytes() for place in places), f"{path} names this machine"


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as stored, tempfile.TemporaryDirectory() as elsewhere, contextlib.chdir(stored):
        with use_loopback_hub(Path(elsewhere)) as hub:
            make_everything(hub, Path(elsewhere))
        check_no_paths()
        with tarfile.open(HERE / f"{sys.argv[1]}.tar.xz", "w:xz", preset=9) as archive:
            archive.add(".", filter=anonymous)
