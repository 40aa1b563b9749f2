"""Stage and run folders with made-up weights, for tests that only move and describe files."""

import json

from hf_storal.hub.cards import write_card
from hf_storal.store.records import Provenance, RunEntry, RunRecord, StageRecord

OFFICIAL = Provenance(
    "storal-zh", "official", "cpt", "Guan et al. 2022", "none stated", "zh", "Jiann/STORAL", "0123456789abcdef"
)


def accuracy(value, n=100, prefix="test"):
    figures = {"accuracy": value, "ci_low": value - 0.1, "ci_high": value + 0.1, "n": n}
    return {f"{prefix}_{name}": figure for name, figure in figures.items()}


def make_record(**changes):
    fields = {
        "kind": "choice",
        "method": "marker",
        "base_model": "org/base",
        "base_model_is_local": False,
        "architecture": "T5ForMoralChoice",
        "data": OFFICIAL,
        "rows": {"train": 800, "test": 100},
        "settings": {"learning_rate": 3e-5},
        "versions": {"transformers": "5.27.1"},
        "results": accuracy(0.7),
    }
    return StageRecord(**{**fields, **changes})


def make_stage(folder, **changes):
    record = make_record(**changes)
    folder.mkdir(parents=True)
    config = {"auto_map": {"AutoModel": "network.Model"}, "custom_pipelines": {"task": {"impl": "steps.Pipeline"}}}
    for name, text in {
        "config.json": json.dumps(config),
        "network.py": "from .layers import Layer\n",
        "layers.py": "Layer = object\n",
        "steps.py": "Pipeline = object\n",
        "model.safetensors": "weights " * 1000,
        "spiece.model": "pieces",
        "tokenizer_config.json": "{}",
        "all_results.json": json.dumps(record.results, indent=2, sort_keys=True) + "\n",
    }.items():
        (folder / name).write_text(text)
    write_card(folder, record)
    record.save(folder)
    return folder


def make_run_record(*stages):
    """Each stage is a (name, seed) pair."""
    entries = [RunEntry(name, seed, f"{name}/{seed}", "choice", "T5", "CPT") for name, seed in stages]
    return RunRecord("paper", "", "", entries)


def contents_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
