import pytest

from hf_storal.errors import UserError
from tests.data.builders.rows import load, pairs, parquet, with_candidates, write
from tests.hub.server import Repo

TEST = pairs(5, 8)
TRAIN = [*pairs(0, 5), {**TEST[0], "story": f"Long ago, {TEST[0]['story']}"}]


def texts(**flags):
    return load("continual", **flags).splits["train"]["text"][:]


def test_lone_pairs_on_the_hub_give_only_the_training_stories(hub):
    hub.datasets["me/fables"] = Repo(files={"train.parquet": parquet(pairs())})
    flags = {"dataset_name": "me/fables", "task": "cpt"}
    assert texts(**flags) == load("choice", **flags).splits["train"]["story"][:]
    assert len(texts(**flags)) == 30


def test_a_retold_test_story_is_left_out_whatever_the_source(hub):
    hub.datasets["me/fables"] = Repo(files={"train.parquet": parquet(TRAIN), "test.parquet": parquet(TEST)})
    train, test = write("mine/train.jsonl", TRAIN), write("mine/test.jsonl", TEST)
    corpus = write("corpus.jsonl", [{"text": row["story"]} for row in TRAIN])
    for flags in (
        {"dataset_name": "me/fables"},
        {"dataset_name": "./mine"},
        {"dataset_name": "storal-en", "data_dir": "mine", "dataset_config_name": "pairs"},
        {"train_file": train, "test_file": test},
        {"train_file": corpus, "validation_file": write("choices.jsonl", with_candidates(TEST, 2))},
    ):
        data = load("continual", **flags)
        assert data.splits["train"]["text"][:] == [row["story"] for row in TRAIN[:5]]
        assert data.dropped == {"held_out_story": 1}


def test_a_copy_of_the_training_file_leaves_nothing_but_the_file_itself_is_not_held_out():
    train = write("a.jsonl", TEST)
    assert len(texts(train_file=train, validation_file=train, text_column="story")) == 3
    with pytest.raises(UserError, match="every training text"):
        texts(train_file=train, validation_file=write("b.jsonl", TEST))


def test_lone_pairs_give_the_same_texts_with_a_task_or_without():
    path = write("a.jsonl", pairs())
    assert texts(train_file=path) == texts(train_file=path, task="cpt")
    assert (len(texts(train_file=path)), len(texts(train_file=path, text_column="story"))) == (30, 40)
