"""What `Trainer` accepts works."""

import json

import peft
import pytest
import torch
import transformers as tf
from datasets import Dataset

from hf_storal import (
    ChoiceConfig,
    ChoiceTrainer,
    ContinualConfig,
    ContinualTrainer,
    ModelError,
    T5ForMoralChoice,
    TransferConfig,
    TransferTrainer,
    UserError,
    load_pipeline,
)
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.store.records import StageRecord
from tests import tiny_models
from tests.rows import choice_rows

ROWS = Dataset.from_list(choice_rows(6))
TEXTS = Dataset.from_dict({"text": ROWS["story"][:], "label": [0, 1] * 3})
TRAINERS = [
    (ChoiceTrainer, ChoiceConfig, ROWS, "tiny_t5"),
    (TransferTrainer, TransferConfig, TEXTS, "tiny_gpt2"),
    (ContinualTrainer, ContinualConfig, TEXTS, "tiny_bert"),
]


@pytest.fixture
def options(tmp_path):
    return {"output_dir": str(tmp_path), "learning_rate": 0.01, "per_device_train_batch_size": 3, "disable_tqdm": True}


def snapshot(model):
    return {name: weight.clone() for name, weight in model.state_dict().items()}


@pytest.mark.parametrize(("trainer_class", "config", "rows", "name"), TRAINERS)
def test_a_loss_function_and_metrics_of_ones_own(trainer_class, config, rows, name, options, request):
    def doubled(outputs, labels, num_items_in_batch):
        logits = outputs.logits.flatten(0, -2)
        return 2 * torch.nn.functional.cross_entropy(logits, labels.flatten(), reduction="sum") / num_items_in_batch

    def right_share(prediction):
        is_known = prediction.label_ids != -100
        return {"share": float((prediction.predictions == prediction.label_ids)[is_known].mean())}

    def build(**kwargs):
        shape = {"max_steps": 1, "gradient_accumulation_steps": 2, "max_seq_length": 200, "max_batch_tokens": 50}
        args = config(**options | shape, dropout=0, metric_for_best_model="share" if kwargs else None)
        return trainer_class(request.getfixturevalue(name), args, rows, rows, **kwargs)

    picks = {"preprocess_logits_for_metrics": lambda logits, _: logits.argmax(-1)}
    plain, own = build(), build(compute_loss_func=doubled, compute_metrics=right_share, **picks)
    usual, found = plain.evaluate(), own.evaluate()
    assert found["eval_loss"] == pytest.approx(2 * usual["eval_loss"], rel=1e-4)
    assert found["eval_share"] == pytest.approx(usual.get("eval_accuracy", 0), abs=0.05)
    assert own.train().training_loss == pytest.approx(2 * plain.train().training_loss, rel=1e-4)


@pytest.mark.parametrize("keeps_best", [None, False])
def test_the_best_weights_are_kept_unless_the_last_are_asked_for(tiny_t5, options, keeps_best):
    scores = iter([3, 2, 1, 0])
    args = ChoiceConfig(**options, load_best_model_at_end=keeps_best, metric_for_best_model="score")
    trainer = ChoiceTrainer(tiny_t5, args, ROWS, ROWS, compute_metrics=lambda _: {"score": next(scores)})
    trainer.train()
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert trainer.evaluate()["eval_loss"] == pytest.approx(losses[-1 if keeps_best is False else 0])


def test_callbacks_hear_every_event_and_have_the_last_word(tiny_t5, options, tmp_path):
    heard = set()

    class Eager(tf.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_save |= state.global_step == 1

        def on_prediction_step(self, *_, **__):
            heard.add("step")

        def on_predict(self, *_, **__):
            heard.add("predict")

    args = ChoiceConfig(**options, num_train_epochs=9, save_total_limit=9, report_to="tensorboard")
    callbacks = [Eager, tf.EarlyStoppingCallback(1, early_stopping_threshold=2)]
    trainer = ChoiceTrainer(tiny_t5, args, ROWS, {"a": ROWS, "b": ROWS.select([0])}, callbacks=callbacks)
    assert trainer.train().global_step == 4
    trainer.predict(ROWS)
    assert heard == {"step", "predict"}
    assert sorted(path.name for path in tmp_path.glob("checkpoint-*")) == [f"checkpoint-{step}" for step in (1, 2, 4)]
    assert b"eval/b_accuracy" in b"".join(path.read_bytes() for path in tmp_path.rglob("events.out.*"))


def test_a_model_with_the_right_head_is_trained_in_place(tiny_t5, tiny_gpt2, options):
    chooser = T5ForMoralChoice.from_pretrained(tiny_t5, scoring="pair")
    writer = tf.AutoModelForCausalLM.from_config(tf.AutoConfig.from_pretrained(tiny_gpt2))
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_gpt2)
    for model, build in (
        (chooser, lambda: ChoiceTrainer(chooser, tf.TrainingArguments(**options, max_steps=1), ROWS)),
        (writer, lambda: ContinualTrainer(writer, ContinualConfig(**options), TEXTS, processing_class=tokenizer)),
    ):
        before, trainer = snapshot(model), build()
        trainer.train()
        assert trainer.model is model and any((before[key] != value).any() for key, value in snapshot(model).items())


def test_a_stock_model_lends_its_weights_as_they_are_in_memory(tiny_bert, options):
    stock = tf.AutoModelForMaskedLM.from_pretrained(tiny_bert)
    stock.bert.encoder.layer[0].output.dense.weight.data.fill_(0.5)
    trainer = ChoiceTrainer(stock, ChoiceConfig(**options), ROWS)
    torch.testing.assert_close(trainer.model.bert.state_dict(), stock.bert.state_dict())


def test_a_peft_model_trains_its_own_adapters(tiny_t5, options):
    def adapted(model):
        return peft.get_peft_model(model, peft.LoraConfig(target_modules=["v"]))

    model = T5ForMoralChoice.from_pretrained(tiny_t5)
    before = snapshot(model)
    ChoiceTrainer(adapted(model), ChoiceConfig(**options, max_steps=1), ROWS).train()
    assert {key.split(".")[-2] for key, value in snapshot(model).items() if (before[key] != value).any()} == {"v"}
    with pytest.raises(ModelError, match="merge_and_unload"):
        ChoiceTrainer(adapted(tf.AutoModelForSeq2SeqLM.from_pretrained(tiny_t5)), ChoiceConfig(**options), ROWS)


@pytest.mark.parametrize(
    ("name", "auto", "task", "target"),
    [
        ("tiny_t5", tf.AutoModelForSeq2SeqLM, "SEQ_2_SEQ_LM", "v"),
        ("tiny_gpt2", tf.AutoModelForCausalLM, "CAUSAL_LM", "c_fc"),
        ("tiny_bert", tf.AutoModelForMaskedLM, None, "value"),
    ],
)
@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_an_adapter_folder_works_wherever_a_model_does(name, auto, task, target, request, cli, stage, rows, tmp_path):
    base = request.getfixturevalue(name)
    config = peft.LoraConfig(task_type=task, target_modules=[target], init_lora_weights=False)
    adapted = peft.get_peft_model(auto.from_pretrained(base), config)
    adapted.save_pretrained(tmp_path / "adapter")
    adapted.merge_and_unload().save_pretrained(tmp_path / "merged")
    tf.AutoTokenizer.from_pretrained(base).save_pretrained(tmp_path / "merged")
    adapter, merged, plain = (
        cli("predict", model, rows) for model in (tmp_path / "adapter", tmp_path / "merged", base)
    )
    assert adapter == merged != plain
    flags = ["--train_file", rows, "--scoring", "likelihood", "--learning_rate", 0, "--max_steps", 1]
    assert cli("predict", stage("choice", tmp_path / "adapter", "c", *flags), rows) == merged


def test_a_prompt_reaches_the_pipeline_and_the_command(tiny_t5, cli, rows):
    (row,) = ROWS.select([1])
    wanted = max(load_pipeline(tiny_t5, prompt="so").probabilities([row["story"]], [row["candidates"]])[0])
    assert wanted != pytest.approx(load_pipeline(tiny_t5)(row)[0]["score"])
    printed = json.loads(cli("predict", tiny_t5, rows, "--prompt", "so").splitlines()[1])
    assert printed["confidence"] == pytest.approx(wanted, abs=1e-5)


def test_what_cannot_be_honoured_is_refused_or_named(tiny_t5, options, caplog):
    with pytest.raises(UserError, match="data_collator"):
        ChoiceTrainer(tiny_t5, ChoiceConfig(**options), data_collator=tf.default_data_collator)
    ChoiceTrainer(tiny_t5, ChoiceConfig(**options))
    assert not caplog.messages
    ChoiceTrainer(tiny_t5, ChoiceConfig(**options, per_device_eval_batch_size=1, prompt="so"))
    assert {message.split(" has no effect")[0] for message in caplog.messages} == {
        "per_device_eval_batch_size",
        "prompt",
    }


def test_a_model_that_lends_its_weights_is_left_alone_and_its_frozen_layers_stay_so(tiny_bert, options):
    stock = tf.AutoModelForSequenceClassification.from_pretrained(tiny_bert)
    stock.bert.encoder.layer[0].requires_grad_(False)
    before, trainer = snapshot(stock), TransferTrainer(stock, TransferConfig(**options, max_steps=1), TEXTS)
    trainer.train()
    torch.testing.assert_close(snapshot(stock), before)
    moved = [key for key, value in snapshot(trainer.model).items() if (before.get(key, value) != value).any()]
    assert {key.split(".")[3] for key in moved if ".layer." in key} == {"1"}
    with pytest.raises(UserError, match="optimizer's weights"):
        TransferTrainer(stock, TransferConfig(**options), TEXTS, optimizers=(torch.optim.SGD(stock.parameters()), None))


def test_a_trained_model_goes_on_with_its_prompt_and_is_not_left_frozen_by_lora(tiny_gpt2, options):
    first = ChoiceTrainer(tiny_gpt2, ChoiceConfig(**options, max_steps=1, use_peft=True, prompt="so"), ROWS)
    first.train()
    second = ChoiceTrainer(first.model, ChoiceConfig(**options), ROWS)
    assert second.evaluate(ROWS)["eval_loss"] == pytest.approx(first.evaluate(ROWS)["eval_loss"])
    assert all(weight.requires_grad for weight in second.model.parameters())


def test_saving_spares_a_script_that_is_named_like_the_checkpoints_code(tiny_t5, options, tmp_path):
    (tmp_path / "ranking.py").write_text("mine")
    trainer = ChoiceTrainer(tiny_t5, ChoiceConfig(**options))
    trainer.save_model()
    trainer.save_model()
    assert [path.read_text() for path in tmp_path.glob("set-aside/*/*")] == ["mine"]


def test_an_adapter_may_have_its_own_classes_or_tokens(tiny_bert, tiny_gpt2, tmp_path):
    classifier = tf.AutoModelForSequenceClassification.from_pretrained(tiny_bert, num_labels=3)
    writer = tf.AutoModelForCausalLM.from_pretrained(tiny_gpt2)
    writer.resize_token_embeddings(writer.config.vocab_size + 1, mean_resizing=False)
    for model, task, target in ((classifier, "SEQ_CLS", "value"), (writer, "CAUSAL_LM", "c_fc")):
        config = peft.LoraConfig(
            task_type=task, target_modules=[target], init_lora_weights=False, fan_in_fan_out=model is writer
        )
        adapted = peft.get_peft_model(model, config)
        adapted.save_pretrained(tmp_path / task, save_embedding_layers=model is writer)
        found, wanted = Backbone(tmp_path / task).loaded.state_dict(), adapted.merge_and_unload().state_dict()
        torch.testing.assert_close(found, wanted)


def test_a_stage_from_an_adapter_knows_its_base(tiny_t5, stage, cli, rows, tmp_path):
    flags = ["--train_file", rows, "--scoring", "likelihood", "--max_steps", 1]
    base = stage("transfer", tiny_t5, "base", *flags, "--prompt", "and then")
    adapted = peft.get_peft_model(T5ForMoralChoice.from_pretrained(base), peft.LoraConfig(target_modules=["v"]))
    adapted.save_pretrained(tmp_path / "adapter")
    folder = stage("choice", tmp_path / "adapter", "c", *flags, "--test_file", rows)
    assert [record.kind for record in StageRecord.load(folder).ancestors] == ["transfer"]
    assert load_pipeline(folder).picker.processor.prompt is None
    stage("transfer", tiny_t5, "base", *flags, "--seed", 1)
    stage("choice", tmp_path / "adapter", "c", *flags, "--test_file", rows)
    assert "starting model changed" in cli.stderr


@pytest.fixture
def tiny_xlm_roberta(tiny_roberta, tmp_path_factory):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_roberta)
    config = tf.XLMRobertaConfig(vocab_size=len(tokenizer), **tiny_models.ENCODER_SHAPE)
    return tiny_models.save(tmp_path_factory.mktemp("xlm"), tf.XLMRobertaForMaskedLM, config, tokenizer)


@pytest.mark.parametrize(
    ("model", "scoring", "given", "rate"),
    [
        ("tiny_roberta", None, None, 0),
        ("tiny_xlm_roberta", None, None, 0),
        ("tiny_roberta", "marker", 0.2, 0.2),
        ("tiny_roberta", "pair", None, 0.1),
        ("tiny_bert", "marker", None, 0.1),
    ],
)
def test_robertas_markers_train_without_dropout_unless_asked(model, scoring, given, rate, options, request, tmp_path):
    args = ChoiceConfig(**options, scoring=scoring, dropout=given)
    trainer = ChoiceTrainer(str(request.getfixturevalue(model)), args, ROWS)
    assert {module.p for module in trainer.model.modules() if isinstance(module, torch.nn.Dropout)} == {rate}
    trainer.save_model()
    assert json.loads((tmp_path / "config.json").read_text())["hidden_dropout_prob"] == 0.1
