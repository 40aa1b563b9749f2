import pytest
import torch
import transformers as tf

from hf_storal.inference.engine.speed import speed_up
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import FAMILIES, SCORERS
from tests import tiny_models
from tests.rows import choice_rows

STORY = "a fox saw a crow with cheese in a tree"
CANDIDATES = ["never trust a flatterer", "slow work wins the race in the end", "be kind"]
EVERY_SCORING = [
    (model, scoring)
    for family, model in [*tiny_models.OF_FAMILY.items(), ("encoder", "tiny_roberta")]
    for scoring in FAMILIES[family].scorings()
    if not SCORERS[scoring].borrows_head
]


def scorer(folder, scoring):
    backbone = Backbone(folder)
    model, processor = backbone.choice_model(scoring), backbone.processor(scoring)
    return torch.no_grad()(lambda story, candidates: model(**processor(story, candidates)).logits)


def close(actual, expected):
    torch.testing.assert_close(actual, expected.detach(), rtol=1e-4, atol=1e-4)


def test_t5_marker_logits_are_dot_products_of_the_stock_encoders_states(tiny_t5):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_t5)
    text = f"<extra_id_0> {STORY}" + "".join(f"<extra_id_{i}> {moral}" for i, moral in enumerate(CANDIDATES, 1))
    ids = tokenizer(text, return_tensors="pt").input_ids
    states = tf.T5EncoderModel.from_pretrained(tiny_t5)(ids).last_hidden_state[0]
    query, *markers = (states[ids[0] == tokenizer.convert_tokens_to_ids(f"<extra_id_{i}>")][0] for i in range(4))
    close(scorer(tiny_t5, "marker")(STORY, CANDIDATES)[0], torch.stack(markers) @ query)


def test_marker_decoder_logits_are_dot_products_of_the_stock_decoders_states(tiny_t5):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_t5)
    text = "<pad>" + "".join(f"{moral}<extra_id_{i}>" for i, moral in enumerate(CANDIDATES, 1)) + "<extra_id_0>"
    ids = tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
    stock = tf.T5Model.from_pretrained(tiny_t5)
    states = stock(**tokenizer(STORY, return_tensors="pt"), decoder_input_ids=ids).last_hidden_state[0]
    query, *markers = (states[ids[0] == tokenizer.convert_tokens_to_ids(f"<extra_id_{i}>")][0] for i in range(4))
    close(scorer(tiny_t5, "marker_decoder")(STORY, CANDIDATES)[0], torch.stack(markers) @ query)


def test_bert_marker_logits_are_dot_products_of_the_stock_states(tiny_bert):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_bert)
    inputs = tokenizer("".join(f"[MASK]{moral}" for moral in CANDIDATES), f"[MASK]{STORY}", return_tensors="pt")
    states = tf.BertModel.from_pretrained(tiny_bert)(**inputs).last_hidden_state
    *markers, query = states[inputs.input_ids == tokenizer.mask_token_id]
    close(scorer(tiny_bert, "marker")(STORY, CANDIDATES)[0], torch.stack(markers) @ query)


@pytest.mark.parametrize("name", ["tiny_bert", "tiny_roberta"])
def test_pair_logits_equal_stock_multiple_choice(name, request):
    backbone = Backbone(request.getfixturevalue(name))
    model = backbone.choice_model("pair")
    stock = tf.AutoModelForMultipleChoice.from_pretrained(backbone.name)
    stock.base_model.pooler, stock.classifier = model.base_model.pooler, model.choice_head
    pairs = backbone.tokenizer([STORY] * 3, CANDIDATES, padding=True, return_tensors="pt")
    expected = stock(**{key: value[None] for key, value in pairs.items()}).logits
    torch.testing.assert_close(model(**backbone.processor("pair")(STORY, CANDIDATES)).logits, expected)


@pytest.mark.parametrize(("name", "scoring"), EVERY_SCORING)
def test_a_row_scores_the_same_alone_and_in_a_padded_batch(name, scoring, request):
    score = scorer(request.getfixturevalue(name), scoring)
    rows = [*choice_rows(4), {"story": STORY, "candidates": ["it is good to be kind", "it is bad to be kind"]}]
    together = score([row["story"] for row in rows], [row["candidates"] for row in rows])
    for row, logits in zip(rows, together, strict=True):
        count = len(row["candidates"])
        close(logits[:count], score(row["story"], row["candidates"])[0])
        assert (logits[count:] == torch.finfo(logits.dtype).min).all()


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_bert", "tiny_roberta", "tiny_gpt2"])
@pytest.mark.parametrize("others", [[], CANDIDATES])
def test_likelihood_ignores_the_order_of_candidates(name, others, request):
    score = scorer(request.getfixturevalue(name), "likelihood")
    candidates = ["it is good to be kind to all", "it is very bad to be kind to all", *others]
    close(score(STORY, candidates), score(STORY, candidates[::-1]).flip(1))


@pytest.mark.parametrize("untied", [False, True])
def test_t5_likelihood_is_the_stock_models_gain_from_the_story(untied, tmp_path):
    folder = tiny_models.make_t5(tmp_path, untied=untied)
    backbone, stock = Backbone(folder), tf.T5ForConditionalGeneration.from_pretrained(folder)
    model, processor = backbone.choice_model("likelihood"), backbone.processor("likelihood", prompt="so")
    speed_up(model)
    assert any(isinstance(module, torch.nn.GELU) for module in model.modules()) == untied

    def log_p(candidate, context):
        labels = backbone.tokenizer(candidate, add_special_tokens=False, return_tensors="pt").input_ids
        return -stock(**backbone.tokenizer(context, return_tensors="pt"), labels=labels).loss * labels.numel()

    gains = torch.stack([log_p(moral, f"{STORY} so") - log_p(moral, "so") for moral in CANDIDATES])
    close(model(**processor(STORY, CANDIDATES)).logits[0], gains / 4)
    variants = ["it is good to be kind", "it is bad to be kind"]
    close(model(**processor(STORY, variants)).logits[0], torch.stack([log_p(m, f"{STORY} so") for m in variants]))


def test_masked_likelihood_reads_the_stock_models_masks(tiny_bert):
    backbone, stock = Backbone(tiny_bert), tf.AutoModelForMaskedLM.from_pretrained(tiny_bert)
    model, processor = backbone.choice_model("likelihood"), backbone.processor("likelihood", prompt="so")

    def at_masks(text, words):
        ids = backbone.tokenizer(text, return_tensors="pt").input_ids
        probabilities = stock(ids).logits[ids == backbone.tokenizer.mask_token_id].softmax(-1)
        return probabilities[:, backbone.tokenizer(words, add_special_tokens=False).input_ids]

    def bag(story, moral):
        return at_masks(f"{story} so {'[MASK]' * 4}.", moral).mean(0).log().mean()

    gains = torch.stack([bag(STORY, moral) - bag("", moral) for moral in CANDIDATES])
    close(model(**processor(STORY, CANDIDATES)).logits[0], gains * 4)
    words = ["good", "very bad"]
    filled = [
        at_masks(f"{STORY} so it is {'[MASK]' * len(w.split())} to be kind", w).diag().log().mean() for w in words
    ]
    close(model(**processor(STORY, [f"it is {word} to be kind" for word in words])).logits[0], torch.stack(filled))
