"""A merged adapter computes what the unmerged one did, also on a head or embeddings that were tied."""

import json

import datasets
import peft
import pytest
import torch
import transformers as tf

import hf_storal
from hf_storal import ChoiceConfig, ChoiceTrainer, ContinualTrainer, load_pipeline, load_writer
from tests import tiny_models
from tests.models.test_architectures import GATED, WIDE, make
from tests.rows import choice_rows, weights

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

ROWS = choice_rows(4)
COLUMNS = [row["story"] for row in ROWS], [row["candidates"] for row in ROWS]
TEXTS = datasets.Dataset.from_dict({"text": COLUMNS[0]})
IDS = torch.tensor([[5, 9, 30, 7, 11]])
AUTO = {
    **dict.fromkeys(["gpt2", "gemma"], tf.AutoModelForCausalLM),
    **dict.fromkeys(["t5", "flan"], tf.AutoModelForSeq2SeqLM),
    **dict.fromkeys(["bert", "roberta", "deberta"], tf.AutoModelForMaskedLM),
}
CHOICE_CLASS = {"gpt2": "CausalLMForMoralChoice", "t5": "T5ForMoralChoice", "bert": "EncoderForMoralChoice"}
TIED = {"ensure_weight_tying": True}
ADAPTERS = {
    "gpt2 head": {"target_modules": ["lm_head"]},
    "gpt2 embeddings": {"target_modules": ["wte"]},
    "gpt2 both": {"target_modules": ["wte", "lm_head"]},
    "gpt2 both, tied": {"target_modules": ["wte", "lm_head"], **TIED},
    "gpt2 saved head": {"target_modules": ["wte"], "modules_to_save": ["lm_head"]},
    "gemma both, tied": {"target_modules": ["embed_tokens", "lm_head"], **TIED},
    "t5 head": {"target_modules": ["lm_head"]},
    "t5 shared, which nothing reads": {"target_modules": ["shared", "v"]},
    "t5 both embeddings": {"target_modules": ["embed_tokens"]},
    "t5 encoder's embeddings": {"target_modules": ["encoder.embed_tokens"]},
    "t5 head, tied": {"target_modules": ["lm_head"], **TIED},
    "t5 saved embeddings": {"target_modules": ["lm_head"], "modules_to_save": ["embed_tokens"]},
    "flan decoder's embeddings": {"target_modules": ["decoder.embed_tokens"]},
    "bert head": {"target_modules": ["decoder"]},
    "bert embeddings": {"target_modules": ["word_embeddings"]},
    "bert saved embeddings": {"target_modules": ["value"], "modules_to_save": ["word_embeddings"]},
    "roberta saved head, tied": {"target_modules": ["value"], "modules_to_save": ["lm_head"], **TIED},
}


@pytest.fixture(scope="module")
def bases(tmp_path_factory, tiny_gpt2, tiny_t5, tiny_bert, tiny_roberta):
    home = tmp_path_factory.mktemp("bases")
    folders = {"gpt2": tiny_gpt2, "t5": tiny_t5, "flan": tiny_models.make_t5(home / "flan", untied=True)}
    folders["gemma"] = make(home / "gemma", AUTO["gemma"], "gemma2", GATED, tiny_gpt2)
    folders["deberta"] = make(home / "deberta", AUTO["deberta"], "deberta-v2", WIDE | {"legacy": False}, tiny_bert)
    for name, source in (("bert", tiny_bert), ("roberta", tiny_roberta)):
        model, folders[name] = AUTO[name].from_pretrained(source), home / name
        torch.nn.init.normal_(model.get_output_embeddings().bias)  # it is tied too, and zeros would hide its loss
        model.save_pretrained(folders[name])
        tf.AutoTokenizer.from_pretrained(source).save_pretrained(folders[name])
    return folders


def adapt(model, **settings):
    """With adapters that have moved, as in training."""
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=2, **settings))
    for weight in filter(lambda weight: weight.requires_grad, adapted.parameters()):
        weight.data += torch.randn_like(weight) / 10
    return adapted.eval()


def stock_adapter(bases, case):
    name = case.split()[0]
    return adapt(AUTO[name].from_pretrained(bases[name]), **ADAPTERS[case])


@torch.no_grad()
def logits(model):
    return model.eval()(input_ids=IDS, **({"decoder_input_ids": IDS} if model.config.is_encoder_decoder else {})).logits


def assert_close(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-4)


def assert_picks_as(pipeline, model):
    with torch.no_grad():
        wanted = model.eval()(**pipeline.picker.processor(*COLUMNS)).logits.softmax(-1)
    for found, row in zip(pipeline.probabilities(*COLUMNS), wanted, strict=True):
        assert_close(torch.tensor(found), row[: len(found)])


def standing_still(folder):
    """Two steps that change no weight, with a resume point between them."""
    return {"output_dir": str(folder), "learning_rate": 0, "max_steps": 2, "save_steps": 1, "max_seq_length": 256}


@pytest.mark.parametrize("case", ADAPTERS)
def test_an_adapters_folder_keeps_its_logits_as_a_choice_model_and_back(case, bases, tmp_path):
    adapted, chooser, last = stock_adapter(bases, case), str(tmp_path / "choice"), str(tmp_path / "continual")
    adapted.save_pretrained(tmp_path / "adapter")
    ChoiceTrainer(tmp_path / "adapter", ChoiceConfig(chooser, scoring="likelihood")).save_model()
    ContinualTrainer(chooser, hf_storal.ContinualConfig(last, max_seq_length=64)).save_model()
    assert_close(logits(AUTO[case.split()[0]].from_pretrained(last)), logits(adapted))


@pytest.mark.parametrize("case", ["gpt2 head", "gemma both, tied", "t5 head", "t5 both embeddings"])
def test_a_writer_from_an_adapters_folder_has_its_logits(case, bases, tmp_path):
    adapted = stock_adapter(bases, case)
    adapted.save_pretrained(tmp_path)
    assert_close(logits(load_writer(tmp_path, ranker="overlap").model), logits(adapted))


@pytest.mark.parametrize("case", ["gpt2 both", "t5 head", "t5 both embeddings", "bert head", "bert saved embeddings"])
def test_an_adapter_on_a_choice_model_picks_alike_from_its_folder_and_after_training(case, bases, tmp_path):
    name = case.split()[0]
    model = getattr(hf_storal, CHOICE_CLASS[name]).from_pretrained(bases[name], scoring="likelihood")
    start = ChoiceTrainer(model, ChoiceConfig(str(tmp_path / "start"), scoring="likelihood"))
    start.save_model()
    unmerged, trained = (adapt(type(model).from_pretrained(tmp_path / "start"), **ADAPTERS[case]) for _ in range(2))
    unmerged.save_pretrained(tmp_path / "adapter")
    assert_picks_as(load_pipeline(tmp_path / "adapter"), unmerged)

    args = ChoiceConfig(**standing_still(tmp_path / "trained"), scoring="likelihood")
    trainer = ChoiceTrainer(trained, args, datasets.Dataset.from_list(ROWS))
    trainer.train()
    trainer.save_model()
    assert_picks_as(load_pipeline(tmp_path / "trained"), unmerged)


@pytest.mark.parametrize("case", [case for case in ADAPTERS if "tied" in case or "saved" in case])
def test_a_peft_model_keeps_its_logits_when_a_trainer_merges_and_saves_it(case, bases, tmp_path):
    adapted = stock_adapter(bases, case)
    wanted = logits(adapted)
    trainer = ContinualTrainer(adapted, hf_storal.ContinualConfig(**standing_still(tmp_path)), TEXTS)
    trainer.train()
    trainer.save_model()
    assert_close(logits(trainer.model), wanted)
    assert_close(logits(AUTO[case.split()[0]].from_pretrained(tmp_path)), wanted)
    assert all(weight.requires_grad for weight in trainer.model.parameters())


@pytest.mark.parametrize("settings", [{"target_modules": ["v_proj"]}, ADAPTERS["gemma both, tied"]])
def test_weights_that_stay_equal_stay_tied(settings, bases, tmp_path):
    adapt(AUTO["gemma"].from_pretrained(bases["gemma"]), **settings).save_pretrained(tmp_path)
    model = load_writer(tmp_path, ranker="overlap").model
    assert model.config.tie_word_embeddings and model.lm_head.weight is model.model.embed_tokens.weight


def test_an_adapter_on_the_bare_body_leaves_the_tied_head_as_it_was(bases, tmp_path):
    adapted = adapt(tf.AutoModel.from_pretrained(bases["gpt2"]), target_modules=["wte"])
    adapted.save_pretrained(tmp_path)
    wanted = adapted(input_ids=IDS).last_hidden_state @ weights(bases["gpt2"])["transformer.wte.weight"].T
    assert_close(logits(load_writer(tmp_path, ranker="overlap").model), wanted)


@pytest.mark.parametrize("model_class", [tf.T5ForSequenceClassification, tf.T5EncoderModel])
def test_an_adapter_on_part_of_a_t5_keeps_its_encoder(model_class, bases, tmp_path):
    adapted = adapt(model_class.from_pretrained(bases["t5"]), target_modules=["encoder.embed_tokens"])
    adapted.save_pretrained(tmp_path)
    found = load_pipeline(tmp_path, "embedding").picker.engine.network.encoder(IDS).last_hidden_state
    assert_close(found, adapted.get_base_model().base_model.encoder(IDS).last_hidden_state)


def test_a_t5_whose_embeddings_have_parted_gets_rows_for_its_sentinels(tmp_path):
    base = tiny_models.make_longlm(tmp_path / "base", spare_rows=0)
    adapted = adapt(AUTO["t5"].from_pretrained(base), target_modules=["embed_tokens"])
    adapted.save_pretrained(tmp_path / "adapter")
    model, wanted = load_writer(tmp_path / "adapter", ranker="overlap").model, logits(adapted)
    assert_close(logits(model)[..., : wanted.shape[-1]], wanted)
    assert len(model.decoder.embed_tokens.weight) == len(model.shared.weight) > wanted.shape[-1]


@pytest.mark.parametrize("name", ["gpt2", "t5", "bert"])
def test_use_peft_saves_the_model_that_it_validated(name, bases, stage, rows):
    flags = ["--train_file", rows, "--validation_file", rows, "--use_peft", "--learning_rate", 0.02, "--max_steps", 2]
    folder = stage("choice", bases[name], "marker", *flags, "--scoring", "marker")
    history = json.loads((folder / "trainer_state.json").read_text())["log_history"]
    unmerged = next(entry["eval_loss"] for entry in history if "eval_loss" in entry)
    assert stage.results["eval_loss"] == pytest.approx(unmerged, rel=1e-3)


def test_an_adapter_that_no_merged_model_can_stand_for_is_refused(bases, cli_error, rows, tmp_path):
    adapted = adapt(AUTO["deberta"].from_pretrained(bases["deberta"]), target_modules=["word_embeddings"])
    adapted.save_pretrained(tmp_path / "adapter")
    assert "put word_embeddings in modules_to_save" in cli_error("predict", tmp_path / "adapter", rows)
    with pytest.raises(ValueError, match="put word_embeddings in modules_to_save"):
        ContinualTrainer(adapted, hf_storal.ContinualConfig(str(tmp_path / "out")), TEXTS)


def test_what_could_not_be_merged_after_training_is_refused_before(bases, tmp_path):
    tuning = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    prompted = peft.get_peft_model(AUTO["gpt2"].from_pretrained(bases["gpt2"]), tuning)
    broken = adapt(AUTO["t5"].from_pretrained(bases["t5"]), target_modules=["v"], modules_to_save=["lm_head"], **TIED)
    for adapted, cause in ((prompted, "act on the prompt"), (broken, "ensure_weight_tying")):
        with pytest.raises(ValueError, match=cause):
            ContinualTrainer(adapted, hf_storal.ContinualConfig(str(tmp_path)), TEXTS)


def test_an_adapter_with_weights_that_would_go_unused_is_refused(bases, cli_error, rows, tmp_path):
    stock_adapter(bases, "gpt2 both").save_pretrained(tmp_path / "adapter")
    config = tmp_path / "adapter/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"target_modules": ["wte"]}))
    assert "does not fit its base model" in cli_error("predict", tmp_path / "adapter", rows)
