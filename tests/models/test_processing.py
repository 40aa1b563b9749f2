import json
import shutil

import pytest
import sentencepiece
import transformers as tf

from hf_storal import ModelError
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.loading.backbone import Backbone
from tests import tiny_models

CONTROLS = "<extra_id_1> ＜extra_id_2＞ </s> <pad> [MASK] [SEP] [CLS] <mask> <s>"


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_longlm", "tiny_bert", "tiny_roberta"])
@pytest.mark.parametrize("scoring", ["marker", "pair"])
def test_control_tokens_in_a_story_or_candidate_stay_text(name, scoring, request):
    processor = Backbone(request.getfixturevalue(name)).processor(scoring)
    tokenizer = processor.tokenizer
    special = {*tokenizer.all_special_ids, *processor.vocabulary.sentinels} - {tokenizer.unk_token_id}

    def tokens(extra):
        inputs = processor(f"the fox {extra} ran", [f"be kind {extra}", "be wise"])
        return inputs.input_ids[inputs.attention_mask.bool()].tolist()

    assert [i for i in tokens(CONTROLS) if i in special] == [i for i in tokens("") if i in special]
    assert tokenizer.decode(tokens(CONTROLS)).replace(" ", "").count("extra_id_1") >= 2


@pytest.mark.parametrize(
    ("name", "scoring"),
    [("tiny_t5", "marker"), ("tiny_t5", "marker_decoder"), ("tiny_bert", "marker"), ("tiny_roberta", "pair")],
)
def test_a_long_story_keeps_its_ending_and_every_candidate(name, scoring, request):
    processor = Backbone(request.getfixturevalue(name)).processor(scoring, 48)
    (example,), cut = processor.encode(["lion " + "the fox ran " * 100 + "crow"], [["be kind", "be wise"]])
    assert cut == [True]
    assert example["input_ids"].shape[-1] == 48
    text = processor.tokenizer.decode([*example["input_ids"].ravel(), *example.get("decoder_input_ids", [])])
    assert all(part in text for part in ("crow", "be kind", "be wise"))
    assert "lion" not in text


@pytest.mark.parametrize("scoring", ["marker", "marker_decoder", "pair", "likelihood"])
def test_candidates_that_do_not_fit_name_their_row(tiny_t5, scoring):
    processor = Backbone(tiny_t5).processor(scoring, 48)
    with pytest.raises(ModelError, match="rows.csv, row 2: the candidates"):
        processor.encode(["a fox", "a fox"], [["yes", "no"], ["be kind " * 40, "no"]], source="rows.csv")


def test_encoders_stop_at_their_last_position(tiny_bert, tiny_roberta):
    for folder in (tiny_bert, tiny_roberta):
        backbone = Backbone(folder)
        inputs = backbone.processor("marker", 1024)("the fox ran " * 400, ["yes", "no"])
        assert inputs.input_ids.shape == (1, 512)
        assert backbone.choice_model("marker")(**inputs).logits.isfinite().all()


def test_a_tokenizer_without_the_language_is_refused(tmp_path):
    english = [pair["story"] for pair in sample_pairs("en")] + [", ? 。"]
    processor = Backbone(tiny_models.make_t5(tmp_path, english)).processor("marker")
    with pytest.raises(ModelError, match="unknown tokens"):
        processor(sample_pairs("zh")[0]["story"], ["要诚实。", "要勇敢。"])
    assert processor("the fox 狐狸 ran away", ["be kind", "be wise"]).input_ids.numel()


@pytest.mark.parametrize("options", [{}, {"model_type": "bpe", "add_dummy_prefix": False}, {"byte_fallback": True}])
def test_longlm_ids_equal_sentencepieces_before_and_after_saving(options, tmp_path):
    folder = tiny_models.make_longlm(tmp_path / "longlm", **options)
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "spiece.model"))
    texts = [pair["story"] for pair in sample_pairs("zh")[:20]] + ["龘来了，ｆｏｘ？ 好"]
    original = Backbone(folder, decoder_start_token_id=1, first_sentinel=1)
    original.language_model().save_pretrained(tmp_path / "saved")
    original.tokenizer.save_pretrained(tmp_path / "saved")
    for backbone in (original, Backbone(tmp_path / "saved")):
        layouts = backbone.processor("marker").layouts
        assert layouts.vocabulary.encode(texts) == pieces.encode(texts)
        assert layouts.sentinels == [len(pieces) + 99 - number for number in range(1, 100)]
        assert (layouts.pad, layouts.end, layouts.decoder_start_token_id) == (5, [2], 1)
    assert tf.AutoTokenizer.from_pretrained(tmp_path / "saved")(texts[-1]).input_ids == [*pieces.encode(texts[-1]), 2]


@pytest.mark.parametrize(
    ("extra_ids", "stated", "first"),
    [(100, None, 99), (100, "ascending", 99), (0, None, 0), (None, None, 99), (None, "ascending", 0)],
)
def test_sentinels_follow_the_tokenizers_extra_ids_and_else_the_flag(tiny_longlm, tmp_path, extra_ids, stated, first):
    folder = shutil.copytree(tiny_longlm, tmp_path / "longlm")
    if extra_ids is not None:
        (folder / "tokenizer_config.json").write_text(json.dumps({"extra_ids": extra_ids}))
    tokenizer = Backbone(folder, sentinel_order=stated).tokenizer
    assert tokenizer.convert_tokens_to_ids("<extra_id_0>") == len(tokenizer.sp_model) + first


@pytest.mark.parametrize(
    ("story", "candidates", "prompt"),
    [
        ("the fox named 狐 ran away", ["be kind", "be wise"], "What is the moral"),
        ("狐狸 Tom 跑了", ["要诚实", "要勇敢"], "这个故事告诉我们"),
        ("", ["be kind to 狐", "be wise"], "What is the moral"),
    ],
)
def test_the_prompt_is_in_the_language_of_most_of_the_story(tiny_t5, story, candidates, prompt):
    processor = Backbone(tiny_t5).processor("likelihood")
    assert prompt in processor.tokenizer.decode(processor(story, candidates).input_ids[0])


@pytest.mark.parametrize(("extra", "tokens"), [([], ["tom", "é", "狼"]), (["T", "Tom"], ["Tom", "é", "狼"])])
def test_capitals_are_folded_only_where_the_vocabulary_has_none(tiny_bert, tmp_path, extra, tokens):
    folder = shutil.copytree(tiny_bert, tmp_path / "cased")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tom", "é", "狼", *extra]
    tf.BertTokenizer({token: i for i, token in enumerate(vocabulary)}, do_lower_case=False).save_pretrained(folder)
    processor = Backbone(folder).processor("pair")
    assert processor.tokenizer.convert_ids_to_tokens(processor.vocabulary.encode(["Tom é狼"])[0]) == tokens
    processor.tokenizer.save_pretrained(tmp_path / "saved")
    assert tf.AutoTokenizer.from_pretrained(tmp_path / "saved").tokenize("Tom é狼") == tokens
