import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from hf_storal.cli import describe, main, quick
from hf_storal.stages.kinds import KINDS

ROOT = Path(__file__).parents[2]
REGENERATE = "run `python -m hf_storal.cli.describe`"
FILES = describe.files()  # before any test adds to a table
PINNED = re.search(r"^transformers==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
IS_PINNED = version("transformers") == PINNED
COMMANDS = [command for command in describe.commands() if IS_PINNED or command not in KINDS]
needs_pinned = pytest.mark.skipif(not IS_PINNED, reason="the stages' flags are described for the pinned transformers")

# Runs each program, as a module or a script, in one fresh process.
PROBE = """
import contextlib, io, json, runpy, sys
import hf_storal.cli
hf_storal.cli.execute = lambda *words: sys.exit(f"went on to the real command: {words}")
results = []
for program, *words in json.loads(sys.argv[1]):
    sys.argv, out, err = [program, *words], io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            (runpy.run_path if program.endswith(".py") else runpy.run_module)(program, run_name="__main__")
        except SystemExit as exit:
            results.append([exit.code, out.getvalue(), err.getvalue()])
    slow = {"torch", "transformers", "datasets", "numpy", "huggingface_hub"} & set(sys.modules)
    assert not slow, (program, words, slow)
print(json.dumps(results))
"""


def quickly(calls):
    done = subprocess.run([sys.executable, "-c", PROBE, json.dumps(calls)], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def alike(capsys, monkeypatch):
    """What each line gives without the slow imports, which must be what the real parser gives."""
    monkeypatch.setenv("COLUMNS", "100")

    def run(lines):
        results = quickly([["hf_storal", *line.split()] for line in lines])
        for line, result in zip(lines, results, strict=True):
            try:
                status = main(line.split())
            except SystemExit as exit:
                status = exit.code
            assert result == [status, *capsys.readouterr()], line
        return results

    return run


@pytest.fixture
def unpaid(monkeypatch):
    monkeypatch.setattr(quick, "has_paid_for_imports", lambda: False)


def test_the_descriptions_are_current():
    assert {path.name for path in quick.FOLDER.iterdir()} == set(FILES), REGENERATE
    for name in map(quick.file_name, COMMANDS):
        assert quick.read(name) == json.loads(FILES[name]), REGENERATE
    assert quick.read(quick.KINDS_FILE) == json.loads(FILES[quick.KINDS_FILE]) | {"transformers": PINNED}, REGENERATE


def test_help_is_the_real_parsers(alike):
    for status, out, _ in alike(["", "-h", "data", "data --help", *(f"{command} --help" for command in COMMANDS)]):
        assert status == 0 and out.startswith("usage: hf-storal")


def test_usage_errors_are_the_real_parsers(alike):
    lines = [f"{command} --no_such_flag" for command in COMMANDS]
    lines += ["moralise", "data bake", "pick", "compare a", "data check a", "run"]
    lines += ["predict m f --scoring best", "pick story --precision 3", "pick story --top_k many", "data build nothing"]
    lines += ["data build epic --sample maybe", "push d --public --hub_private_repo", "report a b", "run demo stray"]
    for status, out, err in alike(lines):
        assert (status, out) == (1, "") and re.fullmatch("hf-storal: error: .*\n", err)


@needs_pinned
def test_a_stages_mistakes_are_the_real_parsers(alike, tmp_path):
    (tmp_path / "typo.yaml").write_text("learning_rat: 1\n")
    causes = {
        "choice --scoring best": "invalid choice: 'best'",
        "choice --task best": "invalid choice: 'best'",
        "choice --optim best": "invalid choice: 'best'",
        "transfer --max_steps few": "invalid int value",
        "continual --model_name_or_path m": "output_dir is required",
        "choice --model_name_or_path m --output_dir o": "no data",
        "blend --output_dir o --validation_file v": "members is required",
        f"choice {tmp_path / 'typo.yaml'}": "did you mean 'learning_rate'",
    }
    for (_, _, err), cause in zip(alike(list(causes)), causes.values(), strict=True):
        assert cause in err
    typo, choice = quickly([["hf_storal", "run", "demo", flag, "best"] for flag in ("--max_step", "--scoring")])
    assert "did you mean 'max_steps'" in typo[2] and "invalid choice: 'best'" in choice[2]


def test_the_scripts_are_as_quick():
    scripts = [*ROOT.glob("run_*.py"), *ROOT.glob("dataset_scripts/*.py")]
    results = quickly([[str(script), "--help"] for script in scripts])
    assert results and all(status == 0 and out.startswith("usage: hf-storal") for status, out, _ in results)


def test_good_words_pass(unpaid, tmp_path):
    (tmp_path / "stage.yaml").write_text("output_dir: o\ntrain_file: [a, b]\neval_strategy: no\nbf16: false\n")
    for command, words in [
        ("pick", "story --json one two --scoring likelihood"),
        ("predict", "model --label-base 1 file"),
        ("evaluate", "file --morals"),
        ("compare", "-- -a b"),
        ("data build", "epic --sample --push_to_hub"),
        ("choice", f"{tmp_path / 'stage.yaml'} --model_name_or_path m --bf16 --optim adafactor"),
        ("blend", "--members a b:nli --output_dir o --dataset_name epic"),
        ("run", "demo --seeds 1 2 --set a.b=c --push_to_hub --max-steps=3 --scoring nli --target_accuracy 0.5"),
    ]:
        quick.check(command, words.split())


def test_another_transformers_has_its_flags_judged_by_the_real_parser(unpaid, monkeypatch, capsys):
    monkeypatch.setattr("importlib.metadata.version", lambda name: "5.999.0")
    quick.check("choice", ["--newer_flag", "1", "--optim", "newer"])
    quick.check("run", ["demo", "--newer_flag", "1"])
    with pytest.raises(SystemExit):
        quick.check("choice", ["--help"])
    assert "your version's apply" in " ".join(capsys.readouterr().out.split())
