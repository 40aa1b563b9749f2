import importlib
import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import hf_storal
from hf_storal.models import FAMILIES, SCORERS
from hf_storal.stages.kinds import KINDS
from tests.rows import write_jsonl
from tests.tiny_models import OF_FAMILY

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def toy_scorer():
    importlib.import_module("tests.models.toy_scorer")
    yield "mean_state"
    del SCORERS["mean_state"], sys.modules["tests.models.toy_scorer"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_scorer_from_outside_trains_on_every_family(family, toy_scorer, request, stage, cli, tmp_path):
    rows = [
        {"story": f"the fox ran {n}", "candidates": ["be kind", "be cruel"][:: (-1) ** n], "label": n % 2}
        for n in range(4)
    ]
    path = write_jsonl(tmp_path / "rows.jsonl", rows)
    flags = ["--train_file", path, "--scoring", toy_scorer, "--max_steps", 12, "--learning_rate", 0.01, "--dropout", 0]
    folder = stage("choice", request.getfixturevalue(OF_FAMILY[family]), "c", *flags)
    assert json.loads(cli("evaluate", folder, path))["accuracy"] == 1
    assert all(ranking[0]["score"] > 0.52 for ranking in hf_storal.load_pipeline(folder)(rows))


def test_a_new_stage_kind_is_a_command_and_a_recipes_kind(tiny_t5, cli, cli_error, rows, tmp_path, request):
    replace(KINDS["choice"], name="drill", summary="train once more", card="This stage drilled.")
    request.addfinalizer(lambda: KINDS.pop("drill"))
    assert "train once more" in cli("--help")
    assert "see hf-storal drill --help" in cli_error("drill", "--max_steps", "few")
    stages = {"d": {"kind": "drill", "model_name_or_path": str(tiny_t5), "train_file": str(rows), "max_steps": 1}}
    (tmp_path / "recipe.yaml").write_text(json.dumps({"stages": stages}))
    cli("run", tmp_path / "recipe.yaml", "--output_dir", tmp_path / "run")
    assert "This stage drilled." in (tmp_path / "run/d/README.md").read_text()


def test_the_manual_lists_each_scorer_with_the_families_that_it_serves():
    listed = dict(re.findall(r"^\| `(\w+)` \| ([^|]+) \|", (DOCS / "models.md").read_text("utf-8"), re.MULTILINE))
    for name in SCORERS:
        titles = [family.title for family in FAMILIES.values() if name in family.scorings()]
        assert listed[name] == ("all" if len(titles) == len(FAMILIES) else ", ".join(sorted(titles)))
