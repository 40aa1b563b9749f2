import itertools
import json
import shutil
from dataclasses import replace

import pytest
import torch
import transformers as tf
from datasets import Dataset
from tokenizers.processors import TemplateProcessing

from hf_storal import (
    ChoiceConfig,
    ChoiceTrainer,
    ModelError,
    TransferConfig,
    TransferTrainer,
    export_onnx,
    load_pipeline,
)
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.pickers.network_bank import ENGLISH
from hf_storal.inference.retrieval import RetrievalIndex
from tests.rows import choice_rows

STORY = "a fox saw a crow with cheese in a tree"
CANDIDATES = ["never trust a flatterer", "slow work wins the race in the end", "be kind"]


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_gpt2"])
def test_the_order_of_options_changes_no_score(name, request):
    pipeline = load_pipeline(request.getfixturevalue(name), "options")
    rankings = [pipeline({"story": STORY, "candidates": order}) for order in itertools.permutations(CANDIDATES)]
    first, *others = [{choice["candidate"]: choice["score"] for choice in ranking} for ranking in rankings]
    assert len(set(first.values())) == 3 and all(other == pytest.approx(first, abs=1e-5) for other in others)


def test_an_options_logit_is_the_stock_models_for_its_letter(tiny_t5):
    picker, stock = load_pipeline(tiny_t5, "options").picker, tf.T5ForConditionalGeneration.from_pretrained(tiny_t5)
    tokenizer, inputs = picker.processor.tokenizer, picker.processor(STORY, CANDIDATES)
    text, expected = tokenizer.decode(inputs.input_ids[0]), []
    for candidate in CANDIDATES:
        labels = tokenizer(text[: text.index(f") {candidate}")][-2:], add_special_tokens=False, return_tensors="pt")
        expected.append(-stock(inputs.input_ids, labels=labels.input_ids).loss * labels.input_ids.numel())
    torch.testing.assert_close(picker.engine.network(**inputs).logits[0], torch.stack(expected), rtol=1e-4, atol=1e-4)


def test_options_are_never_cut(tiny_t5):
    processor = load_pipeline(tiny_t5, "options", max_seq_length=100).picker.processor
    text = processor.tokenizer.decode(processor(f"lion {STORY * 20}", CANDIDATES).input_ids[0])
    assert "lion" not in text and all(candidate in text for candidate in CANDIDATES)
    for candidates, cause in ((["be kind " * 40, "no be"] * 2, "no room"), (list(map(str, range(27))), "26 letters")):
        with pytest.raises(ModelError, match=cause):
            processor(STORY, candidates)


def sentence_model(source, folder, pooling, window=None, prompts=None, last="Normalize"):
    shutil.copytree(source, folder)
    (folder / "pool").mkdir()
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": "pool"} for kind in ("Pooling", last)]
    files = {"modules": modules, "pool/config": pooling, "sentence_bert_config": {"max_seq_length": window}}
    for name, content in (files | {"config_sentence_transformers": {"prompts": prompts}}).items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, lambda states: states.mean(0)),
        ({"pooling_mode": "mean", "include_prompt": False}, lambda states: states[2:].mean(0)),
        ({"pooling_mode_cls_token": True}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_embedding_is_the_cosine_by_the_models_own_pooling_and_prompts(tiny_bert, tmp_path, pooling, pool):
    folder = sentence_model(tiny_bert, tmp_path / "model", pooling, 13, {"query": "the ", "passage": "good "})
    stock, tokenizer = tf.AutoModel.from_pretrained(folder), tf.AutoTokenizer.from_pretrained(folder)

    def vector(text):
        return pool(stock(**tokenizer(text, return_tensors="pt")).last_hidden_state[0])

    short, halves = ["be kind", "the fox is wise"], ["the fox ran to the tree", "a crow sat in the tree"]
    offered, pipeline = torch.stack([vector(f"good {text}") for text in short]), load_pipeline(folder)
    whole = sum(vector(f"the {half}") for half in halves)  # too long for one window
    for story, told in ((halves[0], vector(f"the {halves[0]}")), (" ".join(halves), whole)):
        expected = 20 * torch.cosine_similarity(told[None], offered)
        torch.testing.assert_close(pipeline.logits([story], [short])[0], expected.detach())


def saved_by_the_library(source, folder, pooling="mean", include_prompt=True, window=None, **options):
    library = pytest.importorskip("sentence_transformers.sentence_transformer")
    body = library.modules.Transformer(str(source), max_seq_length=window)
    pool = library.modules.Pooling(body.get_embedding_dimension(), pooling, include_prompt)
    lowers = options.pop("do_lower_case", False)
    library.SentenceTransformer(modules=[body, pool], **options).save(str(folder), create_model_card=False)
    if lowers:  # as its earlier versions stored it
        path = folder / "sentence_bert_config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"do_lower_case": True}))
    return library.SentenceTransformer(str(folder), device="cpu")


def library_logits(peer, story, candidates):
    offered = peer.encode_document(candidates, batch_size=1)
    return 20 * peer.similarity(peer.encode_query([story]), offered)[0]


@pytest.fixture
def closing_gpt2(tiny_gpt2, tmp_path):
    """Its tokenizer closes one text with an end token, and a pair with none."""
    backend = tf.AutoTokenizer.from_pretrained(tiny_gpt2).backend_tokenizer
    end = "<|endoftext|>"
    backend.post_processor = TemplateProcessing(f"$A {end}", special_tokens=[(end, backend.token_to_id(end))])
    tf.TokenizersBackend(tokenizer_object=backend, eos_token=end, pad_token=end).save_pretrained(tmp_path / "gpt2")
    tf.AutoModel.from_pretrained(tiny_gpt2).save_pretrained(tmp_path / "gpt2")
    return tmp_path / "gpt2"


PROMPTS = {"query": "Find the moral: ", "document": "moral: "}


@pytest.mark.parametrize(
    ("base", "options"),
    [
        ("closing_gpt2", {"pooling": "lasttoken", "prompts": PROMPTS}),
        ("tiny_roberta", {"prompts": PROMPTS, "include_prompt": False, "do_lower_case": True}),
        ("tiny_bert", {"prompts": PROMPTS, "include_prompt": False, "pooling": "cls", "truncate_dim": 5}),
    ],
)
def test_every_way_of_scoring_agrees_with_sentence_transformers(base, options, request, tmp_path):
    pytest.importorskip("onnxruntime")
    folder, story, candidates = tmp_path / "model", "A Fox saw a Crow.", ["Be Kind.", *CANDIDATES]
    peer = saved_by_the_library(request.getfixturevalue(base), folder, **options)
    pipeline = load_pipeline(folder)
    forward = pipeline.picker.engine.network(**pipeline.picker.processor(story, candidates)).logits[0]
    export_onnx(folder, tmp_path / "onnx", max_seq_length=64)
    found = [forward.detach()]
    for each in (pipeline, load_pipeline(tmp_path / "onnx")):
        told, offered = each.picker.vectors(pipeline.picker.processor.encode([story], [candidates])[0])[0]
        found += [each.logits([story], [candidates])[0], torch.from_numpy(offered @ told)]
    torch.testing.assert_close(found, [library_logits(peer, story, candidates)] * 5, rtol=0, atol=1e-4)


def test_a_window_that_only_the_tokenizer_states_is_used(tiny_bert, tmp_path):
    halves = ["the fox ran to the tree", "a crow sat in the tree"]
    window = max(map(len, tf.AutoTokenizer.from_pretrained(tiny_bert)(halves).input_ids))
    peer = saved_by_the_library(tiny_bert, tmp_path, window=window)
    assert "max_seq_length" not in (tmp_path / "sentence_bert_config.json").read_text()
    expected = 20 * peer.similarity(peer.encode(halves).sum(0), peer.encode(["be kind", "no"]))[0]
    torch.testing.assert_close(load_pipeline(tmp_path).logits([" ".join(halves)], [["be kind", "no"]])[0], expected)


def after_transfer(model, folder):
    """Its one step leaves the weights as they were."""
    rows = Dataset.from_dict({"text": ["the fox", "a crow"], "label": [0, 1]})
    trainer = TransferTrainer(model, TransferConfig(str(folder), max_steps=1, learning_rate=1e-30), rows)
    trainer.train()
    trainer.save_model()
    return folder


def test_pooling_and_prompts_outlast_transfer_stages(tiny_bert, tmp_path):
    peer = saved_by_the_library(tiny_bert, tmp_path / "model", "cls", prompts=PROMPTS, truncate_dim=5)
    folder = after_transfer(after_transfer(tmp_path / "model", tmp_path / "first"), tmp_path / "second")
    found = load_pipeline(folder).logits([STORY], [CANDIDATES])[0]
    torch.testing.assert_close(found, library_logits(peer, STORY, CANDIDATES), rtol=0, atol=1e-4)


def test_a_module_that_would_be_misread_stops_embedding_and_not_a_transfer_stage(tiny_bert, tmp_path):
    model = sentence_model(tiny_bert, tmp_path / "model", {"pooling_mode": "mean"}, last="Dense")
    folder = after_transfer(model, tmp_path / "transfer")
    with pytest.raises(ModelError, match="Dense"):
        load_pipeline(folder, "embedding")


def test_settings_stored_without_joins_prompt_keep_the_prompt_apart(tiny_roberta):
    processor = Backbone(tiny_roberta).processor("embedding")
    processor.scorer_settings = {"story_prompt": "moral: ", "pooling": "cls", "include_prompt": False}
    inputs = processor("the fox", CANDIDATES)
    assert processor.tokenizer.decode(inputs.input_ids[0, 0]) == "<s>moral:the fox</s>"
    assert inputs.pooling_weights[0, 0, 0] == 1


def test_an_index_that_was_stored_before_keeps_the_reading_of_its_vectors(tiny_bert, tmp_path):
    plain = RetrievalIndex.build(["a fox ran", "a hen hid"], ["be quick", "be shy"], str(tiny_bert), 1)
    saved_by_the_library(tiny_bert, tmp_path, truncate_dim=8)  # which c7b0309 ignored
    stored = replace(plain, retriever=str(tmp_path), joins_prompt=False)
    assert stored.add_hints(["a crow sang"]) == plain.add_hints(["a crow sang"])
    with pytest.raises(ModelError, match="has changed"):
        replace(stored, joins_prompt=True).add_hints(["a crow sang"])


def test_a_candidate_longer_than_the_window_is_read_whole_up_to_the_length(tiny_bert, tmp_path):
    pooling, long = {"pooling_mode": "mean"}, "the fox is wise " * 5
    narrow = load_pipeline(sentence_model(tiny_bert, tmp_path / "narrow", pooling, 13), max_seq_length=40)
    wide = load_pipeline(sentence_model(tiny_bert, tmp_path / "wide", pooling, 40))
    row = ["the fox ran"], [["be kind", long]]
    torch.testing.assert_close(narrow.logits(*row), wide.logits(*row))
    with pytest.raises(ModelError, match="may take 38 tokens each"):
        narrow.logits(["the fox ran"], [["be kind", long * 2]])


@pytest.mark.parametrize("window", [5, 6])
def test_a_prompt_that_leaves_no_room_for_the_story_is_refused(tiny_bert, tmp_path, window):
    folder = sentence_model(
        tiny_bert, tmp_path / "model", {"pooling_mode": "mean"}, window, {"query": "the fox is wise"}
    )
    with pytest.raises(ModelError, match=f"take 6 tokens, and it reads only {window}"):
        load_pipeline(folder).logits(["the fox ran"], [["be kind", "a crow sat"]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [(({"pooling_mode_max_tokens": True},), "max_tokens"), (({"pooling_mode": "mean"}, 9, {}, "Dense"), "Dense")],
)
def test_a_sentence_model_that_would_be_misread_is_refused(tiny_bert, tmp_path, options, cause):
    with pytest.raises(ModelError, match=cause):
        load_pipeline(sentence_model(tiny_bert, tmp_path / "model", *options))


def test_an_embedder_that_reads_a_chat_template_is_refused(closing_gpt2, tmp_path):
    (closing_gpt2 / "chat_template.jinja").write_text("{% for m in messages %}user: {{ m.content }}{% endfor %}")
    peer = saved_by_the_library(closing_gpt2, tmp_path / "model")
    assert peer.tokenizer.decode(peer.preprocess(["a fox"])["input_ids"][0]).startswith("user: ")
    with pytest.raises(ModelError, match="chat template"):
        load_pipeline(tmp_path / "model")


def test_embedding_trains_against_the_whole_batch_and_keeps_its_pooling(tiny_bert, tmp_path):
    folder = sentence_model(tiny_bert, tmp_path / "model", {"pooling_mode": "cls"})
    rows = [
        {"story": "the fox", "candidates": ["be kind", "no"], "label": 0},
        {"story": "a crow", "candidates": ["be kind", "yes"], "label": 0},
    ]
    args = ChoiceConfig(str(tmp_path / "out"), scoring="embedding", max_steps=1, dropout=0, max_batch_tokens=1)
    trainer = ChoiceTrainer(folder, args, Dataset.from_list(rows))
    every = load_pipeline(folder).logits(["the fox", "a crow"], [["be kind", "no", "yes"]] * 2)
    assert trainer.train().training_loss == pytest.approx(
        float(-torch.stack(every).log_softmax(-1)[:, 0].mean()), abs=1e-4
    )
    trainer.save_model()
    assert load_pipeline(tmp_path / "out").picker.processor.scorer_settings["pooling"] == "cls"


@pytest.mark.parametrize(("name", "scoring"), [("tiny_bert", "embedding"), ("tiny_t5", "likelihood")])
def test_a_bank_loses_each_morals_standing_advantage(name, scoring, request):
    pipeline = load_pipeline(request.getfixturevalue(name), scoring)
    logits = torch.stack(pipeline.logits([STORY, *ENGLISH], [CANDIDATES] * (len(ENGLISH) + 1)))
    found = {choice["index"]: choice["score"] for choice in pipeline.suggest(STORY, CANDIDATES)}
    assert [found[index] for index in range(3)] == pytest.approx(
        (logits[0] - logits[1:].mean(0)).softmax(0).tolist(), abs=1e-4
    )


def test_a_bank_is_embedded_once(tiny_bert):
    pipeline, sequences = load_pipeline(tiny_bert, "embedding"), []
    pipeline.suggest(STORY, CANDIDATES)
    pipeline.picker.engine.network.base_model.register_forward_hook(
        lambda _, __, output: sequences.append(len(output[0]))
    )
    pipeline.suggest([row["story"] for row in choice_rows(2)], CANDIDATES)
    assert sequences == [1, 1]


def test_candidates_that_the_model_cannot_read_are_refused_beside_a_story_that_it_can(tiny_bert):
    pipeline, greek = load_pipeline(tiny_bert), ["γνῶθι σεαυτόν", "μηδὲν ἄγαν"]
    for score in (lambda: pipeline({"story": STORY * 9, "candidates": greek}), lambda: pipeline.suggest(STORY, greek)):
        with pytest.raises(ModelError, match="of the candidates into unknown"):
            score()
