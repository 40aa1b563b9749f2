import pytest
from datasets import load_dataset

from hf_storal.cli import main
from hf_storal.data.builders.five_way import IDIOM_MASK, Epic, mask_idiom, pairs_digest
from hf_storal.errors import UserError
from tests.data.builders.rows import load, pairs, sizes, with_candidates, write
from tests.data.invented_pairs import invented_texts
from tests.shared_data import SHARED


def narratives(proverbs, each=3, seed=0):
    stories = iter(invented_texts(len(proverbs) * each, 30, seed))
    return [{"narrative": next(stories), "proverb": proverb} for proverb in proverbs for _ in range(each)]


def answers(rows):
    return {row["candidates"][row["label"]] for row in rows}


PROVERBS = invented_texts(30, 4, seed=9)


def test_one_file_of_narratives_is_split_by_proverb():
    assert main(["data", "build", "epic", "--data_dir", str(write("all.jsonl", narratives(PROVERBS)))]) == 0
    splits = load_dataset("epic")
    assert [len(answers(rows)) for rows in splits.values()] == [20, 5, 5]
    assert sum(map(len, splits.values())) == 90
    for rows in splits.values():
        assert all(len(set(texts)) == 5 and set(texts) <= answers(rows) for texts in rows["candidates"])


def test_a_test_proverb_leaves_the_training_pairs():
    write("in/train.jsonl", narratives(PROVERBS[:10]))
    write("in/test.jsonl", narratives(PROVERBS[8:14], seed=1))
    data = load("choice", dataset_name="epic", data_dir="in")
    assert sizes(data) == {"train": 24, "test": 18} and data.dropped == {"held_out_proverb": 6}
    write("in/test.jsonl", narratives(PROVERBS, seed=1))
    with pytest.raises(UserError, match=r"train\.jsonl: every proverb"):
        load("choice", dataset_name="epic", data_dir="in")


def test_only_recognised_rows_are_credited(monkeypatch):
    write("in/train.jsonl", with_candidates(pairs(0, 6), 5))
    unknown = load("choice", dataset_name="epic", data_dir="in", task="cpt")
    assert unknown.provenance.origin == "user" and "Ghosh" not in unknown.provenance.credit
    monkeypatch.setattr(Epic, "PAIRS_DIGEST", pairs_digest(unknown.splits))
    write("in/train.jsonl", with_candidates(pairs(0, 6), 4)[::-1])
    known = load("choice", dataset_name="epic", data_dir="in").provenance
    assert (known.origin, known.benchmark_id) == ("rebuilt", None) and "Ghosh" in known.credit


def test_an_idiom_is_masked_in_its_own_story(caplog):
    rows = [
        {"成语": "守株待兔", "故事": f"{row['story']}这就是守株待兔。", "释义": row["moral"]}
        for row in pairs(0, 20, "zh")
    ]
    rows[0]["成语"] = None
    write("in/test.jsonl", rows)
    stories = load("choice", dataset_name="chengyu-zh", data_dir="in").splits["test"]["story"][:]
    assert stories[0].endswith("守株待兔。") and all(story.endswith(f"{IDIOM_MASK}。") for story in stories[1:])
    assert "is not read" not in caplog.text
    assert mask_idiom("叫“塞翁失马、焉知非福”", "塞翁失马，焉知非福") == f"叫“{IDIOM_MASK}”"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"dataset_name": "epic"}, "github.com/sgdgp/epic.*--data_dir"),
        ({"dataset_name": "chengyu-zh", "sample": True}, "no sample.*--data_dir"),
        ({"dataset_name": "chengyu-zh", "data_dir": "en.jsonl"}, "language is en"),
        ({"dataset_name": "epic", "data_dir": "en.jsonl"}, "too few different proverbs"),
    ],
)
def test_a_mistake_says_what_to_do(flags, message):
    write("en.jsonl", pairs(0, 2))
    with pytest.raises(UserError, match=message):
        load("choice", **flags)


@pytest.mark.parametrize(("name", "maker"), [("epic", "Ghosh"), ("chengyu-zh", "eventapart")])
def test_the_known_copies_are_recognised(name, maker):
    if not (SHARED / name).is_dir():
        pytest.skip("needs the real data")
    provenance = load("choice", dataset_name=name, data_dir=SHARED / name).provenance
    assert provenance.origin == "rebuilt" and maker in provenance.credit
