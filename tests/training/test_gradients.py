"""The fast path, accumulation and micro-batches all give the padded stock model's gradient."""

import pytest
import torch
import transformers as tf
from datasets import Dataset

from hf_storal import ChoiceConfig, ChoiceTrainer, ContinualConfig, ContinualTrainer
from hf_storal.inference.engine import speed
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import FAMILIES, SCORERS
from hf_storal.models.batching import collate, group_by_tokens
from hf_storal.models.heads import rows_at
from hf_storal.training.fast_path import FastDropout, cpu_attention
from tests.rows import choice_rows
from tests.tiny_models import OF_FAMILY

ROWS = Dataset.from_list(choice_rows(8))
TEXTS = Dataset.from_dict({"text": ROWS["story"][:]})


def first_gradient(trainer):
    found = {}

    class Keep(tf.TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, model, **_):
            found.update(gradients(model))

    trainer.add_callback(Keep)
    return trainer.train().training_loss, found


def gradients(model):
    return {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.grad is not None}


def one_step(config, folder, batch, accumulation, **options):
    shape = {"per_device_train_batch_size": batch, "gradient_accumulation_steps": accumulation}
    return config(output_dir=str(folder), max_steps=1, dropout=0, max_grad_norm=0, **shape, **options)


def assert_same(trainer, loss, reference):
    trained_loss, found = first_gradient(trainer)
    assert trained_loss == pytest.approx(loss.item(), rel=1e-4)
    loss.backward()
    torch.testing.assert_close(found, gradients(reference), rtol=1e-3, atol=2e-5 * max(1, loss.item()))


@pytest.fixture(autouse=True)
def onednn_for_tiny_layers(monkeypatch):
    monkeypatch.setattr(speed, "MIN_PRODUCT_SIZE", 1)
    monkeypatch.setattr(speed, "is_mkl_slow", lambda: True)


@pytest.mark.parametrize(("batch", "accumulation", "tokens"), [(8, 1, 10_000), (3, 3, 1), (8, 1, 400)])
@pytest.mark.parametrize("scoring", ["marker", "marker_decoder"])
def test_t5_markers(tiny_t5, tmp_path, scoring, batch, accumulation, tokens):
    args = one_step(ChoiceConfig, tmp_path, batch, accumulation, scoring=scoring, max_batch_tokens=tokens)
    trainer = ChoiceTrainer(tiny_t5, args, ROWS)
    stock = tf.T5Model.from_pretrained(tiny_t5, attn_implementation="eager")
    padded = trainer.processor(ROWS["story"][:], ROWS["candidates"][:])
    inputs = {key: value for key, value in padded.items() if key.endswith(("input_ids", "attention_mask"))}
    states = (stock.encoder if scoring == "marker" else stock)(**inputs).last_hidden_state
    logits = (rows_at(states, padded.marker_positions) * rows_at(states, padded.query_position[:, None])).sum(-1)
    logits = logits.masked_fill(~padded.candidate_mask, -torch.inf)
    for found, expected in zip(trainer.predict(ROWS).predictions, logits.detach(), strict=True):
        torch.testing.assert_close(torch.tensor(found).softmax(0), expected.softmax(0), atol=1e-4, rtol=0)
    assert_same(trainer, torch.nn.functional.cross_entropy(logits, torch.tensor(ROWS["label"][:])), stock)


@pytest.mark.parametrize(
    ("name", "scoring"),
    [
        (model, scoring)
        for family, model in OF_FAMILY.items()
        for scoring in FAMILIES[family].scorings()
        if not (SCORERS[scoring].borrows_head or SCORERS[scoring].needs_whole_batch)
    ],
)
def test_every_scoring_under_accumulation(name, scoring, request, tmp_path):
    folder = request.getfixturevalue(name)
    trainer = ChoiceTrainer(folder, one_step(ChoiceConfig, tmp_path, 2, 4, scoring=scoring), ROWS)
    reference = Backbone(folder).choice_model(scoring)
    reference.load_state_dict(trainer.model.state_dict())
    loss = reference(**trainer.processor(ROWS["story"][:], ROWS["candidates"][:], ROWS["label"][:])).loss
    assert_same(trainer, loss, reference)


@pytest.mark.parametrize(("batch", "accumulation"), [(32, 1), (2, 16)])
@pytest.mark.parametrize(
    ("name", "objective"), [("tiny_t5", "mix"), ("tiny_bert", "mlm"), ("tiny_roberta", "wwm"), ("tiny_gpt2", "clm")]
)
def test_continual_objectives(name, objective, batch, accumulation, request, tmp_path):
    folder = request.getfixturevalue(name)
    options = {"objective": objective, "max_seq_length": 64, "validation_split_percentage": 0}
    trainer = ContinualTrainer(folder, one_step(ContinualConfig, tmp_path, batch, accumulation, **options), TEXTS)
    stock = type(trainer.model).from_pretrained(folder)
    examples = [trainer.train_dataset.example(row, 0) for row in range(len(trainer.train_dataset))]
    assert_same(trainer, stock(**collate(examples, trainer.pad_token_id)).loss, stock)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_has_the_right_rate_and_scale_and_follows_the_seed(rate):
    dropout, values = FastDropout(rate), torch.ones(1001, 999, requires_grad=True)
    torch.manual_seed(0)
    first, second = dropout(values), dropout(values)
    assert (first == 0).float().mean().item() == pytest.approx(rate, abs=0.002)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(rate**2, abs=0.002)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-4)
    assert torch.equal(torch.autograd.grad(first.sum(), values)[0], first)
    torch.manual_seed(0)
    assert torch.equal(dropout(values), first)
    assert torch.equal(dropout.eval()(values), values)


def test_attention_dropout_has_the_right_rate_and_scale():
    torch.manual_seed(0)
    module, (query, key), identity = (
        torch.nn.Module(),
        torch.randn(2, 4, 4, 200, 8),
        torch.eye(200).expand(4, 4, -1, -1),
    )
    module.is_causal = False
    dropped = cpu_attention(module, query, key, identity, None, dropout=0.1, scaling=0.3)[0].transpose(1, 2)
    kept = dropped != 0
    assert kept.float().mean().item() == pytest.approx(0.9, abs=0.002)
    torch.testing.assert_close(dropped[kept], (query @ key.mT * 0.3).softmax(-1)[kept] / 0.9, rtol=1e-4, atol=1e-7)


def test_micro_batches_hold_every_row_once_within_the_budget():
    sizes = torch.randint(1, 300, (200,), generator=torch.Generator().manual_seed(0)).tolist()
    groups = group_by_tokens(sizes, 256)
    assert sorted(index for group in groups for index in group) == list(range(200))
    assert all(len(group) == 1 or len(group) * max(sizes[index] for index in group) <= 256 for group in groups)
    assert len(groups) < 200


def test_a_decoders_gradient_through_its_cache_is_that_of_reading_the_story_again(tiny_gpt2, tmp_path):
    trainers = [
        ChoiceTrainer(tiny_gpt2, one_step(ChoiceConfig, tmp_path, 8, 1, gradient_checkpointing=on), ROWS)
        for on in (False, True)
    ]
    torch.testing.assert_close(*map(first_gradient, trainers), rtol=1e-3, atol=1e-5)
    assert [trainer.model.train().shares_stories for trainer in trainers] == [True, False]
