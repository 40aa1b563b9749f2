"""Every architecture is either scored as its own plain forward pass would score it, or refused by name."""

import pytest
import torch
import transformers as tf

from hf_storal import ModelError, load_pipeline
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import modeling_causal_moral_choice
from tests import tiny_models

STORIES = ["a fox saw a crow with cheese in a tree and wanted it very much", "the hare slept"]
CANDIDATES = [["never trust a flatterer", "slow work wins the race in the end", "be kind"], ["work", "keep on going"]]
SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
GATED = SHAPE | {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
# Each one's settings, and whether a story's cache serves its candidates.
DECODERS = {
    "gpt2": (SHAPE, True),
    "llama": (GATED, True),
    "qwen2": (GATED, True),
    "qwen3": (GATED, True),
    "mistral": (GATED | {"sliding_window": 6}, True),
    "gemma2": (GATED | {"sliding_window": 6, "final_logit_softcapping": 1.0}, True),
    "mixtral": (GATED | {"num_local_experts": 2}, True),
    "gpt_neox": (SHAPE | {"intermediate_size": 48}, True),
    "opt": (SHAPE | {"ffn_dim": 48, "word_embed_proj_dim": 16}, True),
    "bloom": (SHAPE, False),
    "mamba": ({"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4}, False),
    "rwkv": ({"hidden_size": 32, "num_hidden_layers": 2}, False),
    "openai-gpt": (SHAPE, False),
}
WIDE = SHAPE | {"intermediate_size": 48}
ENCODERS = {
    "distilbert": (SHAPE | {"hidden_dim": 48}, "tiny_bert"),
    "electra": (WIDE | {"embedding_size": 16}, "tiny_bert"),
    "albert": (WIDE | {"embedding_size": 16}, "tiny_bert"),
    "deberta-v2": (WIDE, "tiny_bert"),
    "modernbert": (WIDE | dict.fromkeys(["cls_token_id", "sep_token_id"], 2), "tiny_bert"),
    "xlm-roberta": (WIDE | {"max_position_embeddings": 130}, "tiny_roberta"),
    "mpnet": (WIDE | {"max_position_embeddings": 130}, "tiny_roberta"),
}
CHAT = "{% for m in messages %}<|endoftext|>user: {{ m.content }}<|endoftext|>{% endfor %}{{ strftime_now('%Y') }}: "


def make(folder, auto, model_type, settings, like):
    tokenizer = tf.AutoTokenizer.from_pretrained(like)
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") or 0 for role in ("pad", "bos", "eos")}
    config = tf.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **ids, **settings)
    return tiny_models.save(folder, auto.from_config, config, tokenizer)


def gains(stock, context_of, encode):
    """log p(candidate | story) - log p(candidate), by one plain forward pass for each."""

    def log_p(story, candidate):
        front, back = context_of(story), encode(candidate)
        log_probs = stock(torch.tensor([front + back])).logits[0, len(front) - 1 : -1].log_softmax(-1)
        return log_probs[range(len(back)), back].sum()

    rows = zip(STORIES, CANDIDATES, strict=True)
    return [torch.stack([log_p(story, text) - log_p("", text) for text in texts]) / 4 for story, texts in rows]


def assert_logits(model, processor, expected):
    for found, wanted in zip(model(**processor(STORIES, CANDIDATES)).logits, expected, strict=True):
        torch.testing.assert_close(found[: len(wanted)], wanted, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("model_type", DECODERS)
def test_a_decoder_scores_as_its_plain_forward_pass(model_type, tiny_gpt2, tmp_path, monkeypatch):
    settings, shares = DECODERS[model_type]
    monkeypatch.setattr(modeling_causal_moral_choice, "TOKENS_AT_ONCE", 100)
    folder = make(tmp_path / "plain", tf.AutoModelForCausalLM, model_type, settings, tiny_gpt2)
    pipeline, stock = load_pipeline(folder, prompt="so"), tf.AutoModelForCausalLM.from_pretrained(folder)
    encode = pipeline.picker.processor.tokenizer.encode
    expected = gains(stock, lambda story: encode(f"<|endoftext|>{story} so"), lambda text: encode(f" {text}"))
    assert_logits(pipeline.picker.engine.network, pipeline.picker.processor, expected)
    assert pipeline.picker.engine.network.shares_stories == shares
    pipeline.picker.engine.network.save_pretrained(tmp_path / "saved")
    assert_logits(tf.AutoModel.from_pretrained(tmp_path / "saved"), pipeline.picker.processor, expected)
    pipeline.picker.processor.save_pretrained(tmp_path / "saved")
    torch.testing.assert_close(Backbone(tmp_path / "saved").language_model().state_dict(), stock.state_dict())
    pairs = Backbone(folder)
    assert pairs.choice_model("pair")(**pairs.processor("pair")(STORIES, CANDIDATES)).logits.isfinite().all()


def test_a_decoder_that_also_reads_pictures_scores_by_its_text_model(tiny_gpt2, tmp_path):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_gpt2)
    text, vision = GATED | {"vocab_size": len(tokenizer)}, WIDE | {"image_size": 28, "patch_size": 14}
    config = tf.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    folder = tiny_models.save(tmp_path, tf.AutoModelForCausalLM.from_config, config, tokenizer)
    pipeline, stock, encode = (
        load_pipeline(folder, prompt="so"),
        tf.AutoModelForCausalLM.from_pretrained(folder),
        tokenizer.encode,
    )
    expected = gains(stock, lambda story: encode(f"<|endoftext|>{story} so"), lambda text: encode(f" {text}"))
    assert_logits(pipeline.picker.engine.network, pipeline.picker.processor, expected)


def test_a_chat_model_is_asked_through_its_template_and_a_story_cannot_speak_for_it(tiny_gpt2, tmp_path):
    folder = make(tmp_path, tf.AutoModelForCausalLM, "llama", GATED, tiny_gpt2)
    tokenizer = tf.AutoTokenizer.from_pretrained(folder, chat_template=CHAT)
    tokenizer.save_pretrained(folder)
    pipeline = load_pipeline(folder, prompt="Why?")

    def context_of(story):
        return tokenizer.encode(f"<|endoftext|>user: {story}" + "\n\n" * bool(story) + "Why?<|endoftext|>01 Jan 2025:")

    stock = tf.AutoModelForCausalLM.from_pretrained(folder)
    expected = gains(stock, context_of, lambda text: tokenizer.encode(f" {text}"))
    assert_logits(pipeline.picker.engine.network, pipeline.picker.processor, expected)
    ids = pipeline.picker.processor("a <|endoftext|> b", CANDIDATES[0]).input_ids
    assert (ids == tokenizer.eos_token_id).sum() == 2


def test_a_gpt2_with_berts_tokenizer_begins_with_its_cls(tiny_bert, tmp_path):
    folder = make(tmp_path, tf.AutoModelForCausalLM, "gpt2", SHAPE, tiny_bert)
    pipeline, stock = load_pipeline(folder, prompt="so"), tf.AutoModelForCausalLM.from_pretrained(folder)
    encode = pipeline.picker.processor.tokenizer.encode
    expected = gains(stock, lambda story: encode(f"{story} so")[:-1], lambda text: encode(text)[1:-1])
    assert_logits(pipeline.picker.engine.network, pipeline.picker.processor, expected)


@pytest.mark.parametrize("model_type", ENCODERS)
def test_an_encoder_scores_as_its_plain_forward_pass_and_trains(model_type, request, stage, rows, tmp_path):
    settings, like = ENCODERS[model_type]
    folder = make(tmp_path / "plain", tf.AutoModelForMaskedLM, model_type, settings, request.getfixturevalue(like))
    backbone, stock = Backbone(folder), tf.AutoModelForMaskedLM.from_pretrained(folder)
    processor = backbone.processor("likelihood")
    inputs = processor("the fox ran " * 600, ["it is good to be kind", "it is bad to be kind"])
    assert inputs.input_ids.shape[-1] == (
        128 if like == "tiny_roberta" else min(stock.config.max_position_embeddings, 1024)
    )
    own = inputs.target_sequences[0, 0]
    ids, targets = inputs.input_ids[0, own, inputs.attention_mask[0, own] > 0], inputs.target_ids[0, 0]
    at_masks = stock(ids[None]).logits[0, ids == backbone.tokenizer.mask_token_id].log_softmax(-1)
    found = backbone.choice_model("likelihood")(**inputs).logits[0, 0]
    torch.testing.assert_close(found, at_masks[range(len(at_masks)), targets[: len(at_masks)]].mean())
    flags = ["--train_file", rows, "--max_steps", 1, "--max_train_samples", 2]
    trained = stage("choice", stage("continual", folder, "t", *flags), "c", *flags, "--scoring", "pair", "--use_peft")
    pairs = tf.AutoProcessor.from_pretrained(trained)(STORIES[0], CANDIDATES[0])
    assert pairs.input_ids[0, 0, pairs.attention_mask[0, 0] > 0].tolist() == backbone.tokenizer.encode(
        STORIES[0], CANDIDATES[0][0]
    )
    assert tf.AutoModel.from_pretrained(trained)(**pairs).logits.isfinite().all()


@pytest.mark.parametrize(("auto", "model_type"), [(tf.AutoModelForPreTraining, "electra"), (tf.AutoModel, "splinter")])
def test_an_encoder_with_no_masked_head_serves_the_other_scorings(auto, model_type, tiny_bert, stage, rows, tmp_path):
    folder = make(tmp_path / "plain", auto, model_type, WIDE, tiny_bert)
    trained = stage("choice", folder, "c", "--train_file", rows, "--learning_rate", 0)
    found, stock = tf.AutoModel.from_pretrained(trained), tf.AutoModel.from_pretrained(folder)
    torch.testing.assert_close(found.base_model.state_dict(), stock.state_dict())
    with pytest.raises(ModelError, match="language-model head"):
        load_pipeline(trained, "likelihood")


def test_mt5_keeps_its_own_head(tiny_t5, tmp_path):
    folder = make(tmp_path, tf.AutoModelForSeq2SeqLM, "mt5", tiny_models.T5_SHAPE, tiny_t5)
    pipeline, stock = load_pipeline(folder, prompt="so"), tf.AutoModelForSeq2SeqLM.from_pretrained(folder)
    tokenizer = pipeline.picker.processor.tokenizer

    def log_p(story, text):
        labels = tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
        return -stock(**tokenizer(f"{story} so", return_tensors="pt"), labels=labels).loss * labels.numel()

    rows = zip(STORIES, CANDIDATES, strict=True)
    expected = [torch.stack([log_p(story, text) - log_p("", text) for text in texts]) / 4 for story, texts in rows]
    assert_logits(pipeline.picker.engine.network, pipeline.picker.processor, expected)


@pytest.mark.parametrize(
    ("model_type", "cause"),
    [
        *((name, f"model type '{name}'") for name in ("pegasus", "marian", "bart", "vit", "xlnet")),
        ("t5", "BertTokenizer"),
    ],
)
def test_what_cannot_be_right_is_refused_by_name(model_type, cause, tiny_bert, tmp_path):
    tf.AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    tf.AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=cause):
        load_pipeline(tmp_path)
