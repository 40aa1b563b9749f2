"""What the docs show works: every name, command, flag and route is there, and the examples run on tiny models.

The lists hold what the user docs of c7b0309 showed, so that deleting a line of the docs releases us from nothing.
"""

import contextlib
import io
import json
import pkgutil
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from functools import cache
from pathlib import Path

import pytest
import transformers as tf

from hf_storal.cli import main
from tests.released.stand_in_hub import use_stand_in_hub

ROOT = Path(__file__).parents[2]
# An example may use what one on an earlier page made. Any other page comes last.
FIRST_PAGES = [
    ROOT / "README.md",
    *(ROOT / f"docs/{name}.md" for name in ("picking", "tutorial", "training", "serving")),
]
PAGES = {path.name: path.read_text("utf-8") for path in [*FIRST_PAGES, *sorted(ROOT.glob("docs/*.md"))]}

RELEASED_NAMES = """
    load_pipeline predict_file load_writer read_choices export_onnx ChoiceConfig
    ChoiceTrainer ContinualTrainer TransferTrainer MultiTaskTrainer GenerationTrainer
    T5ForMoralChoice EncoderForMoralChoice CausalLMForMoralChoice
    stages.running.run_stage stages.running.Stage inference.retrieval.RetrievalIndex inference.writer.CannotWrite
    evaluation.metric.ChoiceAccuracy evaluation.calibration.accuracy_curve evaluation.banks.bank_metrics
    evaluation.writing.scoring.score_written
"""
READING = "encoding story_column moral_column candidate_columns label_column label_base text_column text_pair_column"
STAGE = f"""
    {READING} output_dir train_file validation_file test_file train_weights dataset_name data_dir sample task build_seed
    antonyms require_official max_train_samples context_sentences group_by push_to_hub hub_private_repo hub_token
"""
TRAINING = f"""
    {STAGE} model_name_or_path num_train_epochs learning_rate max_seq_length max_batch_tokens cpu_bf16 use_peft dropout
    save_steps report_to pad_token_id eos_token_id decoder_start_token_id first_sentinel sentinel_order
"""
RETRIEVAL = "retrieve retriever push_index"
RELEASED_FLAGS = {
    "pick": "model scoring prompt precision exhaustive morals top_k",
    "predict": f"{READING} output keep on_error scoring prompt precision exhaustive morals top_k",
    "evaluate": f"{READING} scoring prompt precision exhaustive morals group_by",
    "write": f"{READING} output keep on_error task seed num_samples ranker",
    "continual": f"{TRAINING} objective shuffle_texts",
    "transfer": f"{TRAINING} transfer_tasks task_temperature nli_classes",
    "choice": f"{TRAINING} {RETRIEVAL} scoring prompt fresh_negatives hard_negatives",
    "generation": f"{TRAINING} {RETRIEVAL} judge bert_score max_target_length",
    "blend": f"{STAGE} members cheap_members cascade_loss target_accuracy scores_dir",
    "run": "output_dir dry_run only seeds set shard data_dir namespace",
    "report": "group_by",
    "compare": "",
    "data build": "output_dir data_dir sample push_to_hub public",
    "data check": READING,
    "export": "output_dir precision",
    "push": "push_index",
    "leaderboard": "",
    "app": "host morals writer",
}
STORY = "A hare slept, and lost the race."
RELEASED_ROUTES = {  # each with its body, and the keys of an item of its answer
    "POST /v1/pick": ({"story": STORY, "candidates": ["Keep going.", "Share."], "top_k": 1}, "candidate index score"),
    "POST /v1/suggest": ({"story": STORY, "morals": ["Keep going.", "Share."], "top_k": 1}, "candidate index score"),
    "POST /v1/write": ({"story": STORY, "seed": 1, "top_k": 1}, "moral score"),
}

# Flags that the docs show of other programs.
OTHERS_FLAGS = {
    "torchrun and accelerate": "nproc_per_node multi_gpu",
    "tensorboard": "logdir",
    "hf download": "repo-type revision include local-dir",
    "benchmarks": "cases accuracy_rows rows time",
}
# How the lines begin that are not run. The routes' test starts the server.
SKIPPED = ("pip ", "make ", "curl ", "torchrun ", "hf download ", "hf-storal app")
# A recipe that is given one of these folders of outside data gets only a dry run.
OUTSIDE_DATA = re.compile(r"=(ATOMIC|ATOMIC_ZH|CLOZE|MNLI|STORAL)\b")
# A Python example that begins so is run inside that folder.
RUN_INSIDE = {"from moral_choice import": "minilm-onnx"}
STAND_INS = {
    "t5": ["google-t5/t5-small", "google/flan-t5-small", "google/flan-t5-base", "google/flan-t5-large"],
    "bert": ["google-bert/bert-base-chinese"],
    "embedder": [
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
    "chat": ["HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM3-3B", "Qwen/Qwen2.5-1.5B-Instruct"],
}
CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}<|endoftext|>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FLAG = re.compile(r"(?<![\w-])--([a-z][\w-]*)")


def shell_lines(block):
    lines = map(str.strip, block.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def examples_in(page):
    """Each Python block and each line of shell, with its language."""
    for language, block in BLOCK.findall(PAGES[page]):
        if language in ("python", "py"):
            yield "python", block
        elif language in ("sh", "bash", "shell"):
            yield from (("sh", line) for line in shell_lines(block))


def code_in(page):
    """Its examples, and the code within its sentences."""
    return [code for _, code in examples_in(page)] + re.findall(r"`([^`\n]+)`", BLOCK.sub("", PAGES[page]))


@cache
def help_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            status = main([*command.split(), "--help"])
        except SystemExit as stop:
            status = stop.code
    assert status == 0, f"there is no command {command!r}"
    return printed.getvalue()


@cache
def commands_under(command=""):
    """Those that take flags, such as `pick` and `data build`."""
    if "COMMAND" not in help_of(command).splitlines()[0]:
        return [command]
    names = re.findall(r"^  ([a-z]+) ", help_of(command), re.MULTILINE)
    return [found for name in names for found in commands_under(f"{command} {name}".strip())]


def flags_of(command):
    """From the lines of its help that declare one. `run` hands on any stage's."""
    declared = re.findall(r"^  (-\S.*?)(?:  |$)", help_of(command), re.MULTILINE)
    stages = ("continual", "transfer", "choice", "generation", "blend") if command == "run" else ()
    return set(FLAG.findall(" ".join(declared))).union(*map(flags_of, stages))


@pytest.mark.parametrize("name", RELEASED_NAMES.split())
def test_a_released_name_is_there(name):
    assert callable(pkgutil.resolve_name(f"hf_storal.{name}"))


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_a_released_command_has_its_flags(command):
    assert set(RELEASED_FLAGS[command].split()) - flags_of(command) == set()


@pytest.mark.parametrize("page", PAGES)
def test_the_names_that_a_page_shows_are_there(page):
    for name in re.findall(r"\bhf_storal(?:\.\w+)+", PAGES[page]):
        pkgutil.resolve_name(name)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_flags_that_a_page_shows_are_there(page):
    others = set(" ".join(OTHERS_FLAGS.values()).split())
    ours = set(FLAG.findall(help_of(""))).union(*map(flags_of, commands_under()))
    assert set(FLAG.findall(PAGES[page])) - ours - others == set()
    for code in code_in(page):
        for call in re.findall(r"(?:(?<![\w/-])hf-storal|-m hf_storal) +([a-z][^|\n]*)", code):
            assert call.split()[0] in {command.split()[0] for command in commands_under()}, code
        for part in re.split(r"hf-storal |-m hf_storal |\|", code):
            for command in commands_under():
                if part.startswith(f"{command} "):
                    assert set(FLAG.findall(part)) - flags_of(command) == set(), code


def anchors_in(path):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links_lead_somewhere(page):
    own = ROOT / page if page == "README.md" else ROOT / "docs" / page
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = own.parent / name if name else own
        assert target.exists() and (not anchor or anchor in anchors_in(target)), f"{name}#{anchor}"


@pytest.fixture(scope="module")
def hub(tmp_path_factory, tiny_t5, tiny_bert, tiny_gpt2):
    home = tmp_path_factory.mktemp("stand_ins")
    folders = {"t5": tiny_t5, "bert": tiny_bert, "embedder": home / "embedder", "chat": home / "chat"}
    shutil.copytree(tiny_bert, folders["embedder"])
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules.items()]
    (folders["embedder"] / "modules.json").write_text(json.dumps(modules))
    (folders["embedder"] / "1_Pooling").mkdir()
    (folders["embedder"] / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    shutil.copytree(tiny_gpt2, folders["chat"])
    tf.AutoTokenizer.from_pretrained(tiny_gpt2, chat_template=CHAT_TEMPLATE).save_pretrained(folders["chat"])
    with use_stand_in_hub(home, {name: folders[kind] for kind, names in STAND_INS.items() for name in names}) as server:
        yield server


@pytest.fixture
def clone(hub, tmp_path, monkeypatch):
    """A working folder like a reader's, from which nothing but the stand-in Hub can be reached."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "pairs").mkdir()  # what `hf download` would fetch
    shutil.copy(ROOT / "examples/pairs.csv", tmp_path / "pairs")
    monkeypatch.chdir(tmp_path)
    look_up = socket.getaddrinfo

    def only_the_hub(host, port, *args, **kwargs):
        if f"http://{host}:{port}" != hub.url:
            pytest.fail(f"an example would have reached {host}:{port}")
        return look_up(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_hub)
    # A stand-in writes at random, and so would never write a sound moral.
    monkeypatch.setattr("hf_storal.inference.writer.choosing.strict_fault_of", lambda draft, story: None)


def run_program(words, stdin, capsys):
    """Its stdout."""
    program, *arguments = words
    if program == "echo":
        return " ".join(arguments) + "\n"
    if program == "cat":
        return "".join(Path(name).read_text("utf-8") for name in arguments)
    if program == "python":  # a script at the top of the repository, which other tests run as a process
        assert (ROOT / arguments[0]).is_file()
        program, arguments[0] = "hf-storal", Path(arguments[0]).stem.removeprefix("run_")
    assert program == "hf-storal", f"teach this test to run {program}, or add it to SKIPPED"
    lacks_data = any(map(OUTSIDE_DATA.search, arguments))
    with tempfile.TemporaryFile("w+", encoding="utf-8") as piped, pytest.MonkeyPatch.context() as monkeypatch:
        piped.write(stdin)
        piped.seek(0)
        monkeypatch.setattr(sys, "stdin", piped)
        try:
            status = main([*arguments, "--dry_run"] if lacks_data else arguments)
        except SystemExit as stop:  # after --help
            status = stop.code
    printed = capsys.readouterr()
    # A dry run prints its plan, if the recipe and the flags are good, before it names what is missing.
    assert printed.out if lacks_data else status == 0, printed.err
    return printed.out


def run_shell(line, capsys):
    words, piped = shlex.split(line, comments=True), ""
    target = words[-1] if words[-2:-1] == [">"] else None
    words = [*(words[:-2] if target else words), "|"]
    while words:
        end = words.index("|")
        piped, words = run_program(words[:end], piped, capsys), words[end + 1 :]
    if target:
        Path(target).write_text(piped, encoding="utf-8")


def run_python(code, names):
    with pytest.MonkeyPatch.context() as monkeypatch:
        for start, folder in RUN_INSIDE.items():
            if code.startswith(start):
                monkeypatch.chdir(folder)
                monkeypatch.syspath_prepend(Path.cwd())
        try:
            exec(code, names)
        finally:
            sys.modules.pop("moral_choice", None)  # each export has its own


def test_the_examples_run_in_order(clone, capsys, subtests):
    pytest.importorskip("onnxruntime")
    for page in PAGES:
        names = {}
        for language, code in examples_in(page):
            if language == "python" or not code.startswith(SKIPPED):
                with subtests.test(f"{page}: {code.splitlines()[0][:100]}"):
                    run_python(code, names) if language == "python" else run_shell(code, capsys)
    assert all(map(Path.exists, map(Path, ["picks.xlsx", "runs/python/config.json", "runs/experiment/report.md"])))


@pytest.fixture
def app(hub, tmp_path):
    """The address that `hf-storal app small` prints."""
    pytest.importorskip("gradio")
    command = [
        sys.executable,
        "-m",
        "hf_storal",
        "app",
        "small",
        "--writer",
        STAND_INS["t5"][0],
    ]  # a random chat model writes nothing sound
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip().rstrip("/")
        finally:
            server.kill()


def ask(address, body=None):
    request = urllib.request.Request(address, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
        return json.load(response), response.headers


def test_the_routes_are_there(app):
    ask(f"{app}/healthz")
    described = ask(f"{app}/openapi.json")[0]["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in described.items() for method in methods}
    shown = {route for text in PAGES.values() for route in re.findall(r"\b(?:GET|POST) /[\w/.]*\w", text)}
    assert shown - routes - {"GET /openapi.json"} == set()
    for route, (body, keys) in RELEASED_ROUTES.items():
        # Drafts in another language are dropped, and a random writer's language depends on torch's version.
        answers = (ask(app + route.split()[1], body | {"story": story}) for story in (STORY, "兔子睡着了，输了比赛。"))
        items, headers = next(answer for answer in answers if answer[0])
        assert len(items) == 1 and items[0].keys() >= set(keys.split()), route
        assert "X-Story-Cut" in headers or route == "POST /v1/write", route
