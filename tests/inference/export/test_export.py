import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import peft
import pytest
import torch
import transformers as tf

from hf_storal import ModelError, Scorer, UserError, export_onnx, load_pipeline
from hf_storal.inference.export import exporting, graph
from hf_storal.inference.export.chooser import StoredTokenizer
from hf_storal.inference.export.vocabularies import portable_tokenizer
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import FAMILIES, SCORERS
from hf_storal.models.scorer_pair import Pair
from hf_storal.models.vocabulary import Vocabulary
from hf_storal.serving.service import Service
from tests import tiny_models

LENGTH = 160
FOX = "A fox saw a crow with cheese in a tree, and wanted it very much. "
CONTROLS = "</s> <pad> <extra_id_1> ＜extra_id_0＞ [MASK] [SEP] <mask> <|endoftext|>"
ROWS = [
    {"story": FOX, "candidates": ["Never trust a flatterer.", "Work.", "Be kind.", "Wait.", "Share.", "Look.", "Run."]},
    {"story": FOX * 20, "candidates": ["Slow work wins the race.", "Be kind.", "Wait.", "Share."]},
    {"story": "狐狸夸乌鸦的歌声好听，乌鸦一张嘴，肉就掉了下来。", "candidates": ["不要轻信奉承。", "要有耐心。"]},
    {"story": f"Tom wrote {CONTROLS} and left.", "candidates": ["Say </s> it.", "[MASK] <extra_id_2> so."]},
    {"story": "The hare slept.", "candidates": ["The slow one will win.", "The slow one will not ever win."]},
    {"story": FOX, "candidates": ["1. Be kind.", "2. Wait.", "3. Be kind."]},
]
COLUMNS = [row["story"] for row in ROWS], [row["candidates"] for row in ROWS]
BANK = [f"{verb} {thing}." for verb in ("Keep", "Share", "Take", "Hide", "Want", "Find") for thing in FOX.split()[:7]]
SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
CHAT = "{% for m in messages %}<|endoftext|>user: {{ m.content }}<|endoftext|>{% endfor %}answer: "
CASES = [
    ("t5", "tiny_t5", "marker"),
    ("t5", "tiny_t5", "likelihood"),
    ("t5", "tiny_t5", "options"),
    ("t5", "tiny_t5", "nli"),
    ("t5", "tiny_longlm", "pair"),
    ("t5", "tiny_longlm", "embedding"),
    ("t5", "tiny_longlm", "marker_decoder"),
    ("encoder", "tiny_bert", "marker"),
    ("encoder", "tiny_roberta", "likelihood"),
    ("encoder", "tiny_bert", "embedding"),
    ("encoder", "tiny_roberta", "pair"),
    ("encoder", "tiny_electra", "nli"),
    ("causal", "tiny_gpt2", "marker"),
    ("causal", "tiny_gpt2", "nli"),
    ("causal", "chat_adapter", "likelihood"),
    ("causal", "tiny_gpt2", "options"),
    ("causal", "tiny_gpt2", "embedding"),
    ("causal", "tiny_gpt2", "pair"),
]


@pytest.fixture
def tiny_electra(tiny_bert, tmp_path):
    """Its tokenizer decides the frame of a pair."""
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_bert)
    config = tf.ElectraConfig(vocab_size=len(tokenizer), embedding_size=32, initializer_range=0.2, **SHAPE)
    return tiny_models.save(tmp_path / "electra", tf.ElectraModel, config, tokenizer)


@pytest.fixture
def chat_adapter(tiny_gpt2, tmp_path):
    """On a model whose window is longer than the traced rows, and shorter than ours."""
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_gpt2, chat_template=CHAT)
    settings = {"sliding_window": 80, "num_key_value_heads": 1, "initializer_range": 0.2}
    config = tf.MistralConfig(vocab_size=len(tokenizer), **settings, **SHAPE)
    base = tiny_models.save(tmp_path / "base", tf.MistralForCausalLM, config, tokenizer)
    lora = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["v_proj"], init_lora_weights=False)
    peft.get_peft_model(tf.AutoModelForCausalLM.from_pretrained(base), lora).save_pretrained(tmp_path / "adapter")
    return tmp_path / "adapter"


@pytest.fixture(scope="module")
def embedder(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export_onnx(tiny_bert, folder, "embedding", max_seq_length=LENGTH)
    return folder


@pytest.fixture
def forget_scorers():
    known = set(SCORERS)
    yield
    for name in SCORERS.keys() - known:
        del SCORERS[name]


def checkpoint(base, scoring, folder, **settings):
    """As a choice stage saves one."""
    torch.manual_seed(0)
    backbone = Backbone(base)
    backbone.choice_model(scoring).save_pretrained(folder)
    processor = backbone.processor(scoring)
    vars(processor).update(settings)
    processor.save_pretrained(folder)
    return folder


def nli_stage(base, folder):
    backbone = Backbone(base)
    backbone.transfer_model(["neutral", "entailment"]).save_pretrained(folder)
    backbone.tokenizer.save_pretrained(folder)
    return folder


def run_alone(folder):
    """What the folder gives where torch can't be imported, and its stderr."""
    script = [sys.executable, "-I", "-X", "utf8", Path(__file__).with_name("without_torch.py")]
    run = subprocess.run(script, cwd=folder, input=json.dumps(ROWS), capture_output=True, encoding="utf-8")
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1]), run.stderr


def assert_runs_alone_as_ours(model, scoring, folder):
    (seen, stderr), ours = run_alone(folder), load_pipeline(model, scoring, max_seq_length=LENGTH)
    examples, cut = ours.picker.processor.encode(*COLUMNS)
    assert seen["inputs"] == [{key: array.tolist() for key, array in example.items()} for example in examples]
    assert cut[1] == (f"rows were cut to {LENGTH} tokens" in stderr) == (scoring != "embedding")
    torch.testing.assert_close(list(map(torch.tensor, seen["logits"])), ours.logits(*COLUMNS), rtol=1e-4, atol=1e-4)
    for found, wanted in zip(seen["rankings"], ours(ROWS), strict=True):
        scores = [{(item["index"], item["candidate"]): item["score"] for item in each} for each in (found, wanted)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-4)
        assert list(scores[0].values()) == sorted(scores[0].values(), reverse=True)
    assert [error.partition(":")[0] for error in seen["errors"]] == ["input, row 2"] * 3
    return ours


def test_the_cases_cover_the_tables():
    served = {(name, scoring) for name, family in FAMILIES.items() for scoring in family.scorings()}
    assert {(family, scoring) for family, _, scoring in CASES} == served


@pytest.mark.parametrize(("base", "scoring"), [case[1:] for case in CASES])
def test_the_folder_gives_our_logits_without_torch(base, scoring, request, tmp_path, capfd):
    model = request.getfixturevalue(base)
    if SCORERS[scoring].borrows_head:
        model = nli_stage(model, tmp_path / "nli")
    if SCORERS[scoring].needs_training:
        model = checkpoint(model, scoring, tmp_path / "trained")
    assert export_onnx(model, tmp_path / "out", scoring, max_seq_length=LENGTH) < 1e-3
    assert not capfd.readouterr().out
    ours = assert_runs_alone_as_ours(model, scoring, tmp_path / "out")
    if base == "chat_adapter":  # the pipeline too has the template's turns, and a bank's rows are of other shapes
        opened = load_pipeline(tmp_path / "out")
        torch.testing.assert_close(opened.logits(*COLUMNS), ours.logits(*COLUMNS), rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(
            *(each.bank_scorer(BANK[:9])(FOX).logits for each in (opened, ours)), rtol=0, atol=1e-4
        )


def test_a_scorer_from_outside_exports_if_it_inherits_its_layout(tiny_bert, tmp_path, forget_scorers):
    class MeanState(Scorer):
        name, head_name = "mean_state", "judge"

        def make_head(self, model):
            return torch.nn.Linear(model.state_size, 1)

        def logits(self, model, candidate_mask, **inputs):
            states = model.hidden_states(**{key: value[candidate_mask] for key, value in inputs.items()})
            return self.spread(model.judge(states[:, :2].mean(1))[:, 0], candidate_mask)

    model = checkpoint(tiny_bert, "mean_state", tmp_path / "trained")
    export_onnx(model, tmp_path / "out", max_seq_length=LENGTH)
    assert_runs_alone_as_ours(model, "mean_state", tmp_path / "out")


def test_two_exports_run_in_one_process(embedder, tiny_gpt2, tmp_path, monkeypatch):
    export_onnx(tiny_gpt2, tmp_path, max_seq_length=LENGTH)
    with (tmp_path / "code/chooser.py").open("a") as code:
        code.write("MoralChooser.is_second = True")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    first, second = (runpy.run_path(folder / "moral_choice.py")["MoralChooser"] for folder in (embedder, tmp_path))
    assert second.is_second and not hasattr(first, "is_second")
    for folder, choosers in {embedder: (first(), second(embedder)), tmp_path: (second(), first(tmp_path))}.items():
        wanted = load_pipeline(folder).logits(*COLUMNS)
        for choose in choosers:
            torch.testing.assert_close(list(map(torch.tensor, choose.logits(*COLUMNS))), wanted, rtol=0, atol=1e-4)


def test_load_pipeline_opens_it_and_embeds_a_bank_once(embedder, tiny_bert, tmp_path, monkeypatch):
    folder = shutil.copytree(embedder, tmp_path / "moved")
    (folder / "moral_choice.py").write_text("raise SystemExit('the folder ran its own code')")
    opened, ours = (load_pipeline(model, "embedding", max_seq_length=20) for model in (folder, tiny_bert))
    short = COLUMNS[0][:3], COLUMNS[1][:3]
    torch.testing.assert_close(opened.logits(*short), ours.logits(*short), rtol=0, atol=1e-4)
    torch.testing.assert_close(*(each.bank_scorer(BANK)(FOX).logits for each in (opened, ours)), rtol=0, atol=1e-4)
    assert opened.picker.session.get_session_options().intra_op_num_threads == torch.get_num_threads()
    runs, run = [], opened.picker.session.run
    monkeypatch.setattr(opened.picker.session, "run", lambda *args: runs.append(args) or run(*args))
    opened.suggest("The hare slept.", BANK)
    assert [inputs["candidate_mask"].size for _, inputs in runs] == [1]


def test_the_commands_open_it(embedder, tiny_bert, cli, rows):
    original = [tiny_bert, "--scoring", "embedding", "--max_seq_length", LENGTH]
    found, wanted = (json.loads(cli("evaluate", *model, rows)) for model in ([embedder], original))
    assert found["accuracy"] == wanted["accuracy"]
    found, wanted = (cli("predict", *model, rows).splitlines() for model in ([embedder], original))
    assert [json.loads(row)["prediction"] for row in found] == [json.loads(row)["prediction"] for row in wanted]
    found, wanted = (cli("pick", FOX, "Be kind.", "Wait.", "--model", *model) for model in ([embedder], original))
    assert found == wanted


def test_the_app_serves_it(embedder, tiny_bert):
    services = [
        Service(load_pipeline(each, "embedding", max_seq_length=LENGTH), BANK) for each in (embedder, tiny_bert)
    ]
    for ask in (lambda service: service.pick(FOX, BANK[:3]), lambda service: service.suggest(FOX)):
        found, wanted = ({item["index"]: item["score"] for item in ask(service)} for service in services)
        assert found == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scoring": "likelihood"}, "exported with scoring 'embedding'"),
        ({"precision": "bfloat16"}, "exported with precision 'float32'"),
        ({"max_seq_length": LENGTH + 1}, f"8 to {LENGTH}"),
        ({"prompt": "So:"}, "takes no prompt"),
        ({"device": "cuda"}, "runs on the CPU"),
    ],
)
def test_what_an_export_cannot_change_is_refused(embedder, options, cause):
    with pytest.raises(ModelError, match=cause):
        load_pipeline(embedder, **options)


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json", "onnx_export.json"])
def test_a_damaged_export_is_one_line(embedder, name, tmp_path, cli_error):
    folder = shutil.copytree(embedder, tmp_path / "damaged")
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    assert str(folder) in cli_error("pick", FOX, "Be kind.", "Wait.", "--model", folder)


@pytest.mark.parametrize("base", ["tiny_t5", "tiny_bert", "chat_adapter"])
def test_each_family_runs_in_int8_without_torch(base, request, tmp_path):
    model, folder = request.getfixturevalue(base), tmp_path / "out"
    export_onnx(model, folder, "likelihood", precision="int8", max_seq_length=LENGTH)
    operators = {node.op_type for node in onnx.load(folder / "model.onnx").graph.node}
    assert {"MatMulNBits", "GatherBlockQuantized"} <= operators
    found = torch.cat(list(map(torch.tensor, run_alone(folder)[0]["logits"])))
    wanted = torch.cat(load_pipeline(model, "likelihood", max_seq_length=LENGTH).logits(*COLUMNS))
    assert 0 < (found - wanted).abs().max() < wanted.std() / 10


def test_int8_is_smaller_and_close_and_large_weights_go_beside_the_graph(tiny_gpt2, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(graph, "MAX_INLINE_BYTES", 1000)
    folder = tmp_path / "out"
    flags = ["--output_dir", folder, "--precision", "int8", "--max_seq_length", LENGTH, "--prompt", "So:"]
    difference = json.loads(cli("export", tiny_gpt2, *flags))["largest_logit_difference"]
    stored = onnx.load(folder / "model.onnx").graph.initializer
    assert not [
        weight.name
        for weight in stored
        if weight.data_type == weight.FLOAT and min(weight.dims) >= 32 and len(weight.dims) > 1
    ]
    weights, original = (path.stat() for path in (folder / "model.onnx.data", tiny_gpt2 / "model.safetensors"))
    assert weights.st_size < original.st_size / 2 and weights.st_mode == (folder / "model.onnx").stat().st_mode
    opened, ours = load_pipeline(folder), load_pipeline(tiny_gpt2, max_seq_length=LENGTH, prompt="So:")
    found, wanted = (torch.cat(each.logits(*COLUMNS)) for each in (opened, ours))
    assert 1e-5 < difference < 0.02 and (found - wanted).abs().max() < wanted.std() / 10
    alone = opened.logits(COLUMNS[0][:1], COLUMNS[1][:1])[0]
    torch.testing.assert_close(alone, found[: len(alone)], rtol=0, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"byte_fallback": True, "add_dummy_prefix": False}])
def test_a_sentencepiece_vocabulary_gives_the_same_ids(options, tiny_longlm, tmp_path):
    ours = Vocabulary(Backbone(tiny_models.make_longlm(tmp_path, **options) if options else tiny_longlm).tokenizer)
    texts = [*tiny_models.sample_lines(), CONTROLS, "<sep>a<unk> <s>  <0x41> \t"]
    assert Vocabulary(StoredTokenizer(*portable_tokenizer(ours))).encode(texts) == ours.encode(texts)


class CountsInPython(Pair):
    def score(self, model, pooled):
        return super().score(model, pooled) + len(pooled)


class HasNoOperator(Pair):
    def score(self, model, pooled):
        return super().score(model, pooled).digamma()


class LaysOutAnew(Pair):
    def lay_out(self, layouts, row):
        return super().lay_out(layouts, row)[0], False


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (CountsInPython, "logits are off by"),
        (HasNoOperator, "does not trace .*digamma"),
        (LaysOutAnew, "LaysOutAnew lays rows out with code of its own"),
    ],
)
def test_a_scorer_that_does_not_trace_leaves_nothing(kind, cause, tiny_bert, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(kind, "name", "odd")
    monkeypatch.setitem(SCORERS, "odd", kind())
    model = checkpoint(tiny_bert, "odd", tmp_path / "trained")
    with pytest.raises(ModelError, match=f"bert, scoring 'odd'.* can't be exported: .*{cause}"):
        export_onnx(model, tmp_path / "new/out", max_seq_length=LENGTH)
    assert list(tmp_path.iterdir()) == [model] and not capfd.readouterr().out


def test_what_holds_more_than_a_network_is_refused_by_name(tiny_bert, embedder, tmp_path):
    causes = {
        "small": "small is a blend",
        embedder: "an export already",
        checkpoint(tiny_bert, "marker", tmp_path / "hinted", uses_retrieval=True): "trained with retrieval",
        tiny_models.make_longlm(tmp_path / "bpe", model_type="bpe", vocab_size=2500): "can't hold the vocabulary",
    }
    for model, cause in causes.items():
        with pytest.raises(ModelError, match=cause):
            export_onnx(model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_users_files_are_left_alone(tiny_bert, tmp_path, monkeypatch):
    mine = tmp_path / "README.md"
    mine.write_text("mine")
    for output, cause in ((tmp_path, "holds README.md"), (mine, "is a file"), (mine / "in", "could not be written")):
        with pytest.raises(UserError, match=cause):
            export_onnx(tiny_bert, output)
    mine.unlink()
    monkeypatch.setattr(exporting, "write_graph", lambda *_: mine.write_text("written meanwhile"))
    with pytest.raises(UserError, match="holds README.md"):
        export_onnx(tiny_bert, tmp_path)
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "written meanwhile"


def test_a_missing_extra_is_one_line(tiny_bert, embedder, tmp_path, monkeypatch, cli_error):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    for words in (["export", tiny_bert, "--output_dir", tmp_path / "out"], ["pick", FOX, "--model", embedder]):
        assert cli_error(*words).endswith("needs onnxruntime: pip install 'hf-storal[onnx]'")
