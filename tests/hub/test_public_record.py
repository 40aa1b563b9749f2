from dataclasses import replace

import pytest

from hf_storal.hub.public_record import public_label, public_record
from hf_storal.store.records import Provenance
from tests.hub.stages import OFFICIAL, make_record

ON_HUB = "The data set lab/fables on the Hugging Face Hub; its card gives the authors and terms."


def public(**changes):
    record = public_record(make_record(**changes))
    assert public_record(record) == record
    return record


@pytest.mark.parametrize(
    ("data", "described"),
    [
        (OFFICIAL, "storal-zh/cpt"),
        (Provenance("mnli", credit="Local files given as mnli"), "mnli"),
        (Provenance("lab/fables", config="short", credit=ON_HUB), "lab/fables/short"),
        (Provenance("7b.csv", config="cpt"), "unnamed-data/cpt"),
        (Provenance("storal-en", config="class-7b"), "unnamed-data"),
        (Provenance("mnli", credit="A mixture of files (train: mnli; test: 7b.csv)."), "unnamed-data"),
    ],
)
def test_data_is_named_only_if_it_is_the_packages_or_the_hubs(data, described):
    found = public(data=data).data
    assert found.describe().partition(" (")[0] == described and "7b" not in repr(found)


def test_settings_keep_numbers_prompts_and_hub_models():
    kept = {"seed": 1, "train_weights": [1.0, 2.0], "prompt": "/no_think Moral:", "ranker": "small"}
    kept |= {"member_1": "lab/model:pair × 0.5", "member_2": "overlap × 1", "member_4": "lab/model:probe × 1"}
    local = {"member_3": "7b:pair × 2", "judge": "7b (0123abcd)", "retriever": "7b", "bert_score": "/home/7b"}
    left_out = {"group_by": ["pupil"], "accelerator_config": "/home/7b.json"}
    assert public(settings=kept | local | left_out).settings == kept | {
        "member_3": "unnamed-model:pair × 2",
        "judge": "unnamed-model (0123abcd)",
        "retriever": "unnamed-model",
        "bert_score": "unnamed-model",
    }


def test_a_column_named_task_is_no_task():
    assert public(results={"test_n": 4, "test_n[task=storal-zh]": 2, "test_n[a=b\n]=c]": 2}).results == {"test_n": 4}


def test_tasks_are_numbered_whatever_their_files_are_called():
    data = Provenance("mnli + a + b: c.csv + built", terms="mnli: OANC. built: Apache-2.0.")
    results = {"eval_n[task=mnli]": 1, "eval_n[task=a + b: c.csv]": 2}
    tasks = make_record(method="several tasks", data=data, results=results)
    found = public(**vars(tasks))
    assert found.results == {"eval_n[task=mnli]": 1, "eval_n[task=task-2]": 2}
    assert found.data.terms == "mnli: OANC. task-4: Apache-2.0."
    only_scored = replace(tasks, data=Provenance("built"), rows={"validation": 1}, ancestors=[tasks])
    labels = ["mnli: neutral", "a + b: c.csv: x: y", "built: built"]
    assert [public_label(label, only_scored) for label in labels] == ["mnli: neutral", "task-2: x: y", "task-4: built"]
