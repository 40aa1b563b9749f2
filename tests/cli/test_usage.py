"""Help, usage errors, and what a command imports."""

import json
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from hf_storal.cli import BUNDLED_KINDS, COMMANDS, DATA_COMMANDS
from hf_storal.cli.parsers import add_fields
from hf_storal.data.arguments import SourceArguments
from hf_storal.parsing import Parser
from hf_storal.stages.kinds import KINDS

ROOT = Path(__file__).parents[2]
QUICK = [*(name for name in COMMANDS if name not in ("run", "data")), *(f"data {name}" for name in DATA_COMMANDS)]
HELP = ["", "-h", "data", "data --help", *(f"{command} --help" for command in QUICK)]
MISTAKES = [
    *(f"{command} --no_such_flag" for command in QUICK),
    *("moralise", "data bake", "pick", "compare a", "data check a", "report a b", "pick story --top_k many"),
    *("data build epic --sample maybe", "push d --public --hub_private_repo"),
]
SCRIPTS = [f"{script.relative_to(ROOT)} --help" for script in ROOT.glob("dataset_scripts/*.py")]

# Runs each program, as a module or a script, and notes the modules that have been imported by then.
PROBE = """
import contextlib, io, json, runpy, sys
results = []
for program, *words in json.loads(sys.argv[1]):
    sys.argv, out, err = [program, *words], io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            (runpy.run_path if program.endswith(".py") else runpy.run_module)(program, run_name="__main__")
        except SystemExit as exit:
            results.append([exit.code, out.getvalue(), err.getvalue(), list(sys.modules)])
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def fresh(tiny_bert, tmp_path_factory):
    """What each line gives in one fresh process. Those that may import most come last."""
    calls = {line: ["hf_storal", *line.split()] for line in ["--version", *HELP, *MISTAKES]}
    calls |= {line: line.split() for line in SCRIPTS}
    pick = ["hf_storal", "pick", "The fox ran.", "--model", str(tiny_bert), "--scoring", "embedding"]
    calls |= {"candidates": [*pick, "Be kind.", "Be\nwise."], "bank": pick}
    output = tmp_path_factory.mktemp("usage") / "built"
    calls["build"] = ["hf_storal", "data", "build", "storal-en", "--sample", "--output_dir", str(output)]
    command = [sys.executable, "-c", PROBE, json.dumps(list(calls.values()))]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(calls, json.loads(done.stdout), strict=True))


def test_help_and_usage_errors_import_nothing_slow(fresh):
    for line in ["--version", *HELP, *MISTAKES, *SCRIPTS]:
        assert not {"torch", "transformers", "datasets", "numpy", "huggingface_hub"} & set(fresh[line][3]), line


def test_help_goes_to_stdout(fresh):
    assert SCRIPTS and fresh["--version"][1].startswith("hf-storal ")
    for line in [*HELP, *SCRIPTS]:
        assert fresh[line][0] == 0 and fresh[line][1].startswith("usage: hf-storal"), line


def test_a_usage_error_is_one_line(fresh):
    for line in MISTAKES:
        status, out, err, _ = fresh[line]
        assert (status, out) == (1, "") and re.fullmatch("hf-storal: error: .*\n", err), line


def test_pick_imports_nothing_that_only_other_commands_need(fresh):
    for name, count in {"candidates": 2, "bank": 5}.items():
        status, out, err, modules = fresh[name]
        assert status == 0 and len(out.splitlines()) == count, err
        others = {f"hf_storal.{name}" for name in ("training", "evaluation", "hub", "stages", "data.files.formats")}
        assert not {"datasets", *others} & set(modules)
        for_others_help = ("hf_storal.data.files", "hf_storal.data.arguments")  # which this process printed before
        ours = [name for name in modules if name.startswith("hf_storal") and not name.startswith(for_others_help)]
        assert len(ours) <= 70


def test_datasets_shows_no_bars_though_it_is_imported_late(fresh):
    status, _, err, modules = fresh["build"]
    assert status == 0 and "datasets" in modules and "examples/s" not in err, err


def test_the_menu_lists_each_stage_kind(fresh):
    assert {name: kind.summary for name, kind in KINDS.items()} == BUNDLED_KINDS
    assert all(kind.summary in fresh["-h"][1] for kind in KINDS.values())


@pytest.mark.parametrize(
    ("command", "table"),
    [
        ("pick", "models:SCORERS"),
        ("pick", "inference.engine.precision:PRECISIONS"),
        ("pick", "inference.open:preset_names"),
        ("predict", "inference.file_job:ON_ERROR"),
        ("write", "inference.writer.tasks:TASKS"),
        ("export", "inference.export.exporting:PRECISIONS"),
        ("data build", "data.builders.building:BUILDERS"),
    ],
)
def test_help_names_the_values_that_it_does_not_import(command, table, fresh):
    values = pkgutil.resolve_name(f"hf_storal.{table}")
    words = re.findall(r"[\w-]+", re.sub(r"-\n +", "-", fresh[f"{command} --help"][1]))
    assert set(values() if callable(values) else values) <= set(words)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict MODEL ROWS --scoring best", "no scoring 'best'; choose from embedding"),
        ("export MODEL --output_dir o --scoring best", "no scoring 'best'; choose from embedding"),
        ("export MODEL --output_dir o --precision auto", "float32, int8, not 'auto'"),
        ("pick story --model MODEL --precision 3", "bfloat16, int8, not '3'"),
        ("pick story --model MODEL --top_k 0", "--top_k must be at least 1"),
        ("predict MODEL ROWS --on_error best", "stop or skip, not 'best'"),
        ("write MODEL ROWS --task best", "st2mo or mo2st, not 'best'"),
        ("data build best", "unknown data set 'best'; choose from storal-zh"),
        ("choice --scoring best", "invalid choice: 'best'"),
        ("choice --optim best", "invalid choice: 'best'"),
        ("transfer --max_steps few", "invalid int value"),
        ("continual --model_name_or_path m", "output_dir is required"),
        ("choice --model_name_or_path m --output_dir o", "no data"),
        ("blend --output_dir o --validation_file v", "members is required"),
        ("choice typo.yaml", "did you mean 'learning_rate'"),
        ("run demo --max_step 3", "did you mean 'max_steps'"),
        ("run demo --scoring best", "invalid choice: 'best'"),
        ("run demo stray", "unexpected argument 'stray'"),
    ],
)
def test_a_bad_value_is_refused_where_it_is_used(line, cause, cli_error, tiny_t5, rows, tmp_path, monkeypatch):
    if line.startswith("export"):
        pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    Path("typo.yaml").write_text("learning_rat: 1\n")
    assert cause in cli_error(*({"MODEL": tiny_t5, "ROWS": rows}.get(word, word) for word in line.split()))


@pytest.mark.parametrize("script", sorted(ROOT.glob("run_*.py")), ids=lambda script: script.name)
def test_a_script_is_its_stages_command(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script), "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.startswith(f"usage: hf-storal {script.stem.removeprefix('run_')} ")


@pytest.mark.parametrize("line", ["", "--sample --label-base 1 --candidate_columns a b --build_seed 2", "--sample no"])
def test_a_field_is_the_same_flag_as_in_a_stage(line):
    parser = Parser()
    add_fields(parser, SourceArguments)
    assert parser.parse_args(line.split()) == Parser(SourceArguments).parse_args(line.split())
