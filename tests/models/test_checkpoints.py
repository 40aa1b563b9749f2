import ast
import shutil
import sys

import pytest
import torch
import transformers as tf
from safetensors.torch import save_file

import hf_storal
from hf_storal import ModelError, load_pipeline
from hf_storal.inference.loading.backbone import Backbone
from tests import tiny_models
from tests.rows import choice_rows, weights


def save_choice(source, folder, scoring="marker"):
    backbone = Backbone(source)
    backbone.choice_model(scoring).save_pretrained(folder)
    backbone.processor(scoring).save_pretrained(folder)
    return folder


def remove_weight(folder, part):
    kept = {name: tensor for name, tensor in weights(folder).items() if part not in name}
    save_file(kept, folder / "model.safetensors", metadata={"format": "pt"})


@pytest.mark.parametrize(
    ("name", "model_class"),
    [
        ("tiny_t5", "T5ForMoralChoice"),
        ("tiny_bert", "EncoderForMoralChoice"),
        ("tiny_roberta", "EncoderForMoralChoice"),
        ("tiny_gpt2", "CausalLMForMoralChoice"),
    ],
)
def test_a_plain_checkpoint_loads_whole_and_returns_through_the_auto_classes(name, model_class, request, tmp_path):
    source = request.getfixturevalue(name)
    expected = Backbone(source).language_model().state_dict()
    torch.testing.assert_close(getattr(hf_storal, model_class).from_pretrained(source).state_dict(), expected)
    save_choice(source, tmp_path)
    for auto in (tf.AutoModel, tf.AutoModelForMultipleChoice):
        model = auto.from_pretrained(tmp_path)
        assert type(model) is getattr(hf_storal, model_class)
        torch.testing.assert_close(model.state_dict(), expected)
    output = model(**tf.AutoProcessor.from_pretrained(tmp_path)("a fox", ["yes", "no", "never"], labels=1))
    torch.testing.assert_close(output.loss, -output.logits.log_softmax(-1)[0, 1])


def test_an_untied_head_survives_every_kind_of_stage(tmp_path):
    source = tiny_models.make_t5(tmp_path / "flan", untied=True)
    model = Backbone(save_choice(source, tmp_path / "choice")).language_model()
    assert torch.equal(model.lm_head.weight, weights(source)["lm_head.weight"])
    assert not model.config.scale_decoder_outputs


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_bert"])
def test_a_missing_weight_is_an_error(name, request, tmp_path):
    folder = shutil.copytree(request.getfixturevalue(name), tmp_path / "broken")
    remove_weight(folder, ".1.")
    for load in (lambda: Backbone(folder).choice_model("marker"), Backbone(folder).language_model):
        with pytest.raises(ModelError, match="weights are missing"):
            load()


def test_a_trained_checkpoint_without_its_head_is_an_error(tiny_bert, tmp_path):
    remove_weight(save_choice(tiny_bert, tmp_path, "pair"), "choice_head")
    for load in (tf.AutoModel.from_pretrained, load_pipeline):
        with pytest.raises(ModelError, match="choice_head"):
            load(tmp_path)


def test_an_encoder_without_a_language_model_head_serves_only_the_scorings_that_need_none(tmp_path):
    source = tiny_models.make_bert(tmp_path / "bare", tf.BertModel)
    saved = save_choice(source, tmp_path / "choice")
    name = "encoder.layer.0.output.dense.weight"
    assert torch.equal(weights(saved)[f"bert.{name}"], weights(source)[name])
    for folder in (source, saved):
        with pytest.raises(ModelError, match="language-model head"):
            load_pipeline(folder, "likelihood")


def test_sentinels_get_embeddings_when_the_model_has_no_rows_for_them(tmp_path):
    backbone = Backbone(tiny_models.make_longlm(tmp_path / "short", spare_rows=0))
    saved = Backbone(save_choice(backbone.name, tmp_path / "choice"))
    assert saved.choice_model("marker").shared.num_embeddings == len(backbone.tokenizer)


def test_a_folder_without_a_tokenizer_is_refused(tiny_t5, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(tiny_t5 / name, tmp_path)
    with pytest.raises(ModelError, match="no tokenizer files"):
        Backbone(tmp_path)


@pytest.mark.parametrize("name", tiny_models.OF_FAMILY.values())
def test_code_in_a_checkpoint_needs_only_public_names_of_torch_and_transformers(name, request, tmp_path):
    save_choice(request.getfixturevalue(name), tmp_path)
    assert len(list(tmp_path.glob("modeling_*.py"))) == 1
    nodes = [node for path in tmp_path.glob("*.py") for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    libraries = {name for name in names if name.split(".")[0] not in sys.stdlib_module_names}
    assert libraries == {"numpy", "torch", "transformers", "transformers.modeling_outputs"}


def test_the_pipeline_ranks_one_row_or_many(tiny_t5, tmp_path):
    rows = choice_rows(5)
    pipeline = tf.pipeline("moral-choice", model=str(save_choice(tiny_t5, tmp_path)), trust_remote_code=True)
    for row, ranking in zip(rows, pipeline(rows), strict=True):
        alone = load_pipeline(tmp_path)(row)
        assert [choice["score"] for choice in ranking] == pytest.approx([choice["score"] for choice in alone], abs=1e-4)
        assert [choice["score"] for choice in ranking] == sorted((choice["score"] for choice in ranking), reverse=True)
        assert all(row["candidates"][choice["index"]] == choice["candidate"] for choice in ranking)
        assert sum(choice["score"] for choice in ranking) == pytest.approx(1)
    with pytest.raises(ModelError, match="bank"):
        load_pipeline(tmp_path).suggest("a fox", ["yes", "no"])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"story": " ", "candidates": ["a", "b"]}, "story is empty"),
        ({"story": "a", "candidates": ["a"]}, "two or more"),
        ({"story": "a", "candidates": ["a", " "]}, "candidate 2 is empty"),
        ({"story": "a", "candidates": "ab"}, "list of texts"),
        ({"story": "a", "candidates": None}, "list of texts"),
        ({"story": "a", "candidates": ["a"] * 65}, "limit is 64"),
        ({"story": "a" * 1_000_001, "candidates": ["a", "b"]}, "1,000,000"),
        ({"story": "a"}, "expected"),
    ],
)
def test_the_pipeline_names_what_is_wrong_with_a_row(tiny_t5, row, cause):
    with pytest.raises(ModelError, match=cause):
        load_pipeline(tiny_t5)(row)


def test_an_untrained_head_is_not_offered(tiny_t5):
    with pytest.raises(ModelError, match="was not trained"):
        load_pipeline(tiny_t5, "marker")


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_bert", "tiny_gpt2"])
def test_a_banks_ranking_does_not_depend_on_its_order(name, request):
    pipeline = load_pipeline(request.getfixturevalue(name), max_seq_length=128)
    bank = ["it is good to be kind", "it is bad to be kind", *{c for row in choice_rows(4) for c in row["candidates"]}]
    one, other = (
        {choice["candidate"]: choice["score"] for choice in pipeline.suggest("the fox ran " * 60, morals, len(bank))}
        for morals in (bank, sorted(bank))
    )
    assert one == pytest.approx(other, rel=1e-4)
