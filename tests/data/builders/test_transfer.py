import pytest
from datasets import ClassLabel, Dataset

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders.transfer import PUBLISHED_ROWS
from hf_storal.data.loading import load_stage_data
from hf_storal.errors import UserError
from tests.data.builders.rows import load, parquet, sizes, write
from tests.hub.server import ROUTES, TOKEN, Handler, Repo

NLI = [{"premise": f"P{n // 4}", "hypothesis": f"H{n}", "label": n % 4 - 1} for n in range(40)]
SWAG = [{"sent1": "A man sits.", "sent2": "He", **{f"ending{n}": f"acts {n}." for n in range(4)}, "label": 3}]
NLI_NAMES = ["entailment", "neutral", "contradiction"]


def publish(hub, repo_id, splits, config="default", names=None):
    files = {}
    for split, rows in splits.items():
        table = Dataset.from_list(rows)
        table = table.cast_column("label", ClassLabel(names=names)) if names else table
        files[f"{split}.parquet"] = parquet(table.data.table)
    listed = ", ".join(f"{{split: {split}, path: {split}.parquet}}" for split in splits)
    files["README.md"] = f"---\nconfigs:\n- config_name: {config}\n  data_files: [{listed}]\n---\n".encode()
    hub.datasets[repo_id] = Repo(files=files)


@pytest.mark.parametrize(
    ("name", "repo_id", "validation"),
    [("snli", "stanfordnlp/snli", "validation"), ("mnli", "nyu-mll/multi_nli", "validation_matched")],
)
def test_nli_from_the_hub_drops_unlabelled_rows_and_is_cached(hub, name, repo_id, validation, monkeypatch):
    monkeypatch.setitem(PUBLISHED_ROWS, repo_id, {"train": 40, validation: 4})
    publish(hub, repo_id, {"train": NLI, validation: NLI[:4]}, names=NLI_NAMES)
    data = load("transfer", dataset_name=name, require_official=True)
    assert (data.kind, data.label_names, data.dropped) == ("classification", NLI_NAMES, {"unlabelled": 11})
    assert data.splits["validation"][2] == {"text": "P0", "text_pair": "H3", "label": 2}
    hub.datasets.clear()
    assert load("transfer", dataset_name=name).provenance == data.provenance


def test_a_download_of_other_sizes_is_not_official(hub, caplog):
    publish(hub, "stanfordnlp/snli", {"train": NLI, "validation": NLI[:4]}, names=NLI_NAMES)
    assert load("transfer", dataset_name="snli").provenance.origin == "rebuilt"
    assert "train has 40 rows, not 550,152" in caplog.text


@pytest.mark.parametrize(
    ("route", "fault"),
    [("info", 429), ("info", "drop"), ("tree", 503), ("tree", "drop"), ("download", 429), ("download", "drop")],
)
def test_one_fault_does_not_end_a_private_download(hub, route, fault, monkeypatch):
    publish(hub, "stanfordnlp/snli", {"train": NLI, "validation": NLI[:4]}, names=NLI_NAMES)
    hub.datasets["stanfordnlp/snli"].private = True
    monkeypatch.delenv("HF_TOKEN")
    answer = Handler.answer

    def failing_once(handler, called, arguments):
        hub.faults = {route: fault} if not hub.calls[route] else {}
        return answer(handler, called, arguments)

    monkeypatch.setattr(Handler, "answer", failing_once)
    data = load_stage_data(DataArguments(dataset_name="snli"), "transfer", token=TOKEN)
    assert sizes(data) == {"train": 30, "validation": 3} and hub.calls[route]


@pytest.mark.parametrize("fault", [429, "drop"])
@pytest.mark.parametrize("name", ["snli", "lab/set"])
def test_a_lasting_fault_is_one_line(hub, name, fault):
    hub.faults = dict.fromkeys(ROUTES, fault)
    with pytest.raises(UserError, match=f"^[^\n]*{name}[^\n]*$"):
        load("transfer", dataset_name=name)


def test_ocnli_labels_follow_their_names_not_their_numbers(hub):
    rows = [{"sentence1": "前提", "sentence2": "假设", "label": label} for label in (0, 1, 2)]
    publish(hub, "clue/clue", {"train": rows, "validation": rows}, "ocnli", ["neutral", "entailment", "contradiction"])
    data = load("transfer", dataset_name="ocnli")
    assert (data.label_names, data.splits["train"]["label"][:]) == (NLI_NAMES, [1, 0, 2])


def test_imdb_validates_on_held_out_training_rows_and_subsets_are_random(hub):
    rows = [{"text": f"Review {n}.<br /><br />End.", "label": n // 100} for n in range(200)]
    publish(hub, "stanfordnlp/imdb", {"train": rows, "test": rows}, "plain_text", ["neg", "pos"])
    data = load("transfer", dataset_name="imdb")
    train, validation = (set(rows["text"][:]) for rows in data.splits.values())
    assert (len(train), len(validation), train & validation) == (190, 10, set())
    assert not any("<br" in text for text in train)
    assert set(load("transfer", dataset_name="imdb", max_train_samples=20).splits["train"]["label"][:]) == {0, 1}


def test_sentiment140_and_swag_from_the_hub(hub, monkeypatch):
    for route in ("info", "download"):  # let a revision's name hold slashes
        methods, pattern = ROUTES[route]
        pattern = pattern.replace("revision/[^/]+", "revision/.+").replace("resolve/", "resolve/(?:refs/convert/)?")
        monkeypatch.setitem(ROUTES, route, (methods, pattern))
    publish(hub, "stanfordnlp/sentiment140", {"train": [{"text": f"t{n}", "sentiment": n % 2 * 4} for n in range(20)]})
    publish(hub, "allenai/swag", {"train": SWAG, "validation": SWAG, "test": [{**SWAG[0], "label": -1}]}, "regular")
    tweets, swag = load("transfer", dataset_name="sentiment140"), load("transfer", dataset_name="swag")
    assert all(row["label"] == int(row["text"][1:]) % 2 for row in tweets.splits["train"])
    assert (swag.kind, sizes(swag)) == ("choice", {"train": 1, "validation": 1})
    assert swag.splits["train"][0]["candidates"][3] == "He acts 3."


def test_a_hub_failure_names_the_local_way():
    with pytest.raises(UserError, match="stanfordnlp/snli.*--data_dir"):
        load("transfer", dataset_name="snli")


def test_mc_nli_prefers_entailment_to_neutral_to_contradiction():
    lone = {"premise": "Alone", "hypothesis": "H0", "label": 0}
    data = load("transfer", dataset_name="mc-nli", train_file=write("nli.jsonl", [*NLI, lone]))
    rows = data.splits["train"]
    assert (data.kind, data.dropped) == ("choice", {"unlabelled": 10, "unpaired": 1})
    answers = [(row["candidates"][row["label"]], row["candidates"][1 - row["label"]]) for row in rows]
    assert answers[:3] == [("H1", "H2"), ("H1", "H3"), ("H2", "H3")]
    assert len(answers) == 30 and 8 < sum(rows["label"][:]) < 22


def test_local_files_are_not_official_and_nli_classes_are_renumbered():
    write("mnli/train.jsonl", NLI)
    write("mnli/valid.jsonl", NLI[:4])
    data = load("transfer", dataset_name="mnli", data_dir="mnli", nli_classes=["Contradiction", "neutral"])
    assert data.label_names == ["neutral", "contradiction"]
    assert data.splits["validation"].to_list() == [
        {"text": "P0", "text_pair": "H2", "label": 0},
        {"text": "P0", "text_pair": "H3", "label": 1},
    ]
    assert (data.provenance.describe(), data.dropped["other_class"]) == ("mnli (the user's own data)", 11)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"dataset_name": "imdb"}, "not imdb's form"),
        ({"dataset_name": "swag"}, "no 'candidates'"),
        ({"dataset_name": "mc-nli", "nli_classes": ["neutral", "entailment"]}, "NLI classification task"),
        ({"nli_classes": ["neutral"]}, "two or three"),
        ({"nli_classes": ["neutral", "maybe"]}, "two or three"),
        ({"context_sentences": "1"}, "is for stories with candidates"),
    ],
)
def test_flags_that_do_not_fit_the_rows(flags, message):
    with pytest.raises(UserError, match=message):
        load("transfer", train_file=write("nli.jsonl", NLI), **flags)
