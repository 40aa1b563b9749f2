import random
from pathlib import Path

import pytest
from datasets import Dataset

from hf_storal.cli import main
from hf_storal.data.arguments import MISLEADING, SourceArguments
from hf_storal.data.builders.building import build_dataset
from hf_storal.data.builders.storal import StoralEn
from hf_storal.data.bundled import sample_pairs, tempting_rows
from hf_storal.data.loading import load_stage_data
from hf_storal.data.tasks.cpt_and_pref import build_cpt, right_answers
from hf_storal.data.tasks.lda import SAME_RULE, story_topics
from hf_storal.data.tasks.misleading import KINDS
from hf_storal.data.tasks.topics import topics
from hf_storal.errors import UserError
from hf_storal.evaluation.story_sentence import with_story_sentence
from hf_storal.stages.options import Stage
from hf_storal.store.digests import digest_splits
from tests.data.builders.rows import load, pairs, storal_release, with_candidates, write

SAMPLE = {"dataset_name": "storal-en", "sample": True, "task": "cpt"}
SUBJECTS = {"sea": "ship sail wave harbour anchor", "farm": "plough barn wheat goat fence"}


def wrong_of(row):
    return [text for at, text in enumerate(row["candidates"]) if at != row["label"]]


def retold(count=40, language="en"):
    """Not the bundled fables any more, so no candidate is written for them."""
    return [row | {"story": row["story"] + " Fin."} for row in pairs(0, count, language)]


def test_rows_built_without_the_flags_are_those_of_earlier_releases():
    both = Dataset.from_list(sample_pairs("en") + sample_pairs("zh"))
    assert digest_splits({"train": build_cpt(both, 3)}) == "b9bc42106a63703d"


def test_lda_takes_wrong_morals_only_from_stories_on_another_subject():
    rng, rows = random.Random(0), []
    for number in range(24):
        subject = list(SUBJECTS)[number % 2]
        own = [f"name{number}x{n}" for n in range(30)]  # so that no story retells another
        story = " ".join(rng.sample(rng.choices(SUBJECTS[subject].split(), k=30) + own, 60))
        rows.append({"story": story, "moral": f"Patience pays at {subject}, case {number}."})
    flags = {"test_file": write("pairs.jsonl", rows), "task": "cpt", "negatives": "lda", "lda_topics": 2}
    built = load("choice", **flags).splits["test"]
    for number, row in enumerate(built):
        other = list(SUBJECTS)[1 - number % 2]
        assert len(set(wrong_of(row))) == 4 and all(f"at {other}," in text for text in wrong_of(row))
    assert len(built) == 24 and built[:] == load("choice", **flags).splits["test"][:]


def test_lda_has_a_model_for_each_language_and_takes_stories_with_no_words():
    english, chinese = ([row["story"] for row in pairs(0, 6, language)] for language in ("en", "zh"))
    assert story_topics(chinese + english[::-1], 0) == story_topics(english, 0) | story_topics(chinese, 0)
    assert story_topics(["it is", "..."], 2**40).keys() == {"it is", "..."}


def test_lda_never_sets_a_moral_against_its_copy_in_another_topic():
    rows = [row | {"moral": f"Lesson {at % 6}."} for at, row in enumerate(pairs(0, 18))]
    lda = {row["story"]: at for at, row in enumerate(rows)}
    assert {len(set(texts)) for texts in build_cpt(Dataset.from_list(rows), 0, lda)["candidates"]} == {5}


def test_only_storals_own_pairs_and_rule_are_marked_as_the_same_rule(monkeypatch):
    for name, content in storal_release().items():
        write(f"upstream/{name}", content)
    monkeypatch.setattr(StoralEn, "OFFICIAL_SIZES", {"cpt": [6, 2, 2], "pref": [6, 2, 2]})
    source = {"dataset_name": "storal-en", "data_dir": "upstream", "task": "cpt"}
    assert load("choice", **source).provenance.origin == "official"
    data = load("choice", **source, negatives="lda")
    assert (data.provenance.origin, data.provenance.benchmark_id) == ("rebuilt", None)
    assert data.provenance.credit.endswith(SAME_RULE) and "Wrong 1." not in data.splits["train"][0]["candidates"]
    mine = write("mine/pairs.jsonl", pairs()).parent
    for other in ({"lda_topics": 9}, {"misleading": ["sentence"]}, {"negatives": "unrelated"}, {"data_dir": mine}):
        assert SAME_RULE not in load("choice", **source | {"negatives": "lda"} | other).provenance.credit


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_bundled_fables_get_the_candidates_that_the_default_is_tested_on(language):
    built = build_cpt(Dataset.from_list(pairs(0, 20, language)), 0, misleading=MISLEADING)
    for row, tempting in zip(built, tempting_rows(language)[:20], strict=True):
        assert set(row["candidates"]) == {*tempting["candidates"], *with_story_sentence(tempting)["candidates"]}
        assert row["candidates"][row["label"]] == tempting["candidates"][tempting["label"]]
    assert tuple(KINDS) == MISLEADING and sorted(built["label"]) == sorted([*range(5)] * 4)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_other_stories_get_each_kind_by_rule(language):
    given = Dataset.from_list(retold(40, language))
    usual = {row["story"]: wrong_of(row) for row in build_cpt(given, 0)}
    morals = set(given["moral"][:])
    for row in build_cpt(given, 0, misleading=["sentence"]):
        (new,) = set(wrong_of(row)) - set(usual[row["story"]])
        assert new in row["story"] and len(row["candidates"]) == 5
    for row in build_cpt(given, 0, misleading=["opposite"]):
        (new,), right = set(wrong_of(row)) - morals, row["candidates"][row["label"]]
        assert new[:2] == right[:2] or new[-2:] == right[-2:]
    for row in build_cpt(given, 0, misleading=["beginning"]):
        opening, right = topics(row["story"][: len(row["story"]) // 3]), topics(row["candidates"][row["label"]])
        assert any(topics(text) & opening for text in wrong_of(row))
        assert all(text in morals and topics(text).isdisjoint(right) for text in wrong_of(row))


def test_a_story_that_can_have_no_such_candidate_is_left_out_and_counted():
    rows = [*retold(12), {"story": "Too short.", "moral": "Brevity is the soul of wit."}]
    data = load("choice", test_file=write("p.jsonl", rows), task="cpt", misleading=["sentence"])
    assert data.dropped == {"no_misleading_candidate": 1} and len(data.splits["test"]) == 12


def test_the_flags_reach_a_built_folder_its_card_and_a_stage():
    assert main(["data", "build", "storal-en", "--sample", "--dataset_config_name", "cpt"]) == 0
    usual = load("choice", dataset_name="./storal-en")
    flags = ["--negatives", "lda", "--misleading", "plot", "opposite"]
    assert main(["data", "build", "storal-en", "--sample", "--dataset_config_name", "cpt", *flags]) == 0
    built = load("choice", dataset_name="./storal-en")
    assert "other LDA topics" in (card := Path("storal-en/README.md").read_text()) and "opposite, plot" in card
    assert built.provenance.digest != usual.provenance.digest
    assert right_answers(built.splits["test"])[:] == right_answers(usual.splits["test"])[:]
    settings = SAMPLE | {"misleading": ["opposite", "plot"], "negatives": "lda"}
    stage = Stage.parse("choice", settings | {"model_name_or_path": "any", "output_dir": "out"})
    assert load_stage_data(stage.data, "choice").provenance.digest == built.provenance.digest
    assert load("continual", **settings).kind == "text"
    with pytest.raises(UserError, match="already built, so --negatives would do nothing"):
        load("choice", dataset_name="./storal-en", negatives="lda")


def test_epic_takes_the_flags_though_its_candidates_are_given():
    write("epic/test.jsonl", with_candidates(retold(12), 5))
    data = load("choice", dataset_name="epic", data_dir="epic", misleading=["sentence"])
    assert all(any(text in row["story"] for text in wrong_of(row)) for row in data.splits["test"])


@pytest.mark.parametrize(
    ("stage", "flags", "cause"),
    [
        ("choice", {**SAMPLE, "negatives": "hard"}, "unrelated or lda, not 'hard'"),
        ("choice", {**SAMPLE, "lda_topics": 5}, "needs --negatives lda"),
        ("choice", {**SAMPLE, "negatives": "lda", "lda_topics": 1}, "at least 2"),
        ("choice", {**SAMPLE, "misleading": ["trap"]}, "not 'trap'"),
        ("choice", {**SAMPLE, "task": "pref", "negatives": "lda"}, "--negatives would do nothing"),
        ("generation", {**SAMPLE, "task": "st2mo", "misleading": ["plot"]}, "--misleading would do nothing"),
        ("choice", {"test_file": "quiz.jsonl", "task": "cpt", "negatives": "lda"}, "--negatives would do nothing"),
        ("distill", {"train_file": "quiz.jsonl", "misleading": ["sentence"]}, "--misleading would do nothing"),
        ("choice", {"test_file": "p.jsonl", "task": "cpt", "misleading": ["plot"]}, "p.jsonl.*only the bundled fables"),
    ],
)
def test_a_flag_that_cannot_work_is_refused(stage, flags, cause):
    write("quiz.jsonl", with_candidates(pairs(0, 6), 5))
    write("p.jsonl", retold(6))
    with pytest.raises(UserError, match=cause):
        load(stage, **flags)


def test_a_build_is_refused_if_it_would_lack_what_was_asked_for():
    with pytest.raises(UserError, match="builds no CPT task"):
        build_dataset("four-five", SourceArguments(sample=True, negatives="lda"), "out")
    with pytest.raises(UserError, match="only the bundled fables"):
        build_dataset("storal-en", SourceArguments(data_dir=str(write("p.jsonl", retold())), misleading=["plot"]), "o")


def test_a_student_is_tested_on_the_same_lda_rows_as_a_choice_stage():
    write("a.jsonl", pairs(0, 40))
    write("b.jsonl", pairs(40, 60))
    flags = {"train_file": "a.jsonl", "test_file": "b.jsonl", "task": "cpt", "negatives": "lda"}
    chosen, taught = (load(stage, **flags).splits["test"]["candidates"][:] for stage in ("choice", "distill"))
    assert len(chosen) == 20 and chosen == taught


def test_a_formula_that_all_morals_share_does_not_stop_a_misleading_beginning():
    rows = [row | {"moral": f"The lesson is: {row['moral']}"} for row in retold()]
    assert len(build_cpt(Dataset.from_list(rows), 0, misleading=["beginning"])) > 20
