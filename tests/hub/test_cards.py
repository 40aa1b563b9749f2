import random
from dataclasses import replace

import numpy as np
import pytest
import yaml
from huggingface_hub import ModelCard, parse_eval_result_entries
from huggingface_hub.utils import validate_repo_id
from markdown_it import MarkdownIt

from hf_storal.hub.cards import RESULTS_FILE, write_card
from hf_storal.hub.markdown import escape
from hf_storal.store.records import Provenance
from hf_storal.text.words import one_line
from tests.hub.stages import OFFICIAL, accuracy, make_record

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def parsed(folder, **changes):
    write_card(folder, make_record(**changes))
    entries = parse_eval_result_entries(yaml.safe_load((folder / RESULTS_FILE).read_bytes()))
    return ModelCard.load(folder / "README.md"), entries


def test_both_forms_of_results_parse_with_the_hubs_parsers_even_from_numpy_values(tmp_path):
    results = accuracy(np.float32(0.75), np.int64(421)) | accuracy(np.float64(0.5), 420, "eval")
    card, entries = parsed(tmp_path, results=results | {"test_no_story_accuracy": 0.31})
    assert [(entry.dataset_id, entry.task_id, entry.value) for entry in entries] == [
        ("Jiann/STORAL", "storal_zh_cpt_validation", 0.5),
        ("Jiann/STORAL", "storal_zh_cpt_test", 0.75),
    ]
    assert [(r.dataset_type, r.dataset_split, r.metric_value, r.metric_args["n"]) for r in card.data.eval_results] == [
        ("Jiann/STORAL", "validation", 0.5, 420),
        ("Jiann/STORAL", "test", 0.75, 421),
    ]
    assert "| test | 75.0 | 65.0 to 85.0 | 421 | 31.0 |" in card.text
    assert "can't be set against published" not in card.text


@pytest.mark.parametrize(
    "changes", [{"origin": "sample"}, {"origin": "rebuilt"}, {"origin": "user"}, {"benchmark_id": None}]
)
def test_only_the_whole_official_data_goes_under_the_benchmarks_id(tmp_path, changes):
    write_card(tmp_path, make_record(data=replace(OFFICIAL, name="Jiann/STORAL", **changes)))
    card = ModelCard.load(tmp_path / "README.md")
    label = card.data.eval_results[0].dataset_type
    assert label.startswith("unofficial/") and "storal" not in label.lower()
    validate_repo_id(label)
    assert not (tmp_path / ".eval_results").exists()
    assert not card.data.datasets
    assert "can't be set against published" in card.text


@pytest.mark.parametrize(("is_local", "expected"), [(False, "base"), (True, None)])
def test_only_a_base_model_on_the_hub_is_named(tmp_path, is_local, expected):
    card, _ = parsed(tmp_path, base_model="base", base_model_is_local=is_local)
    assert card.data.base_model == expected
    assert f"The base model is {expected or 'unnamed-model'}" in card.text


def test_the_card_tells_of_every_stage_in_order(tmp_path):
    first = make_record(
        kind="continual",
        method="infilling",
        data=Provenance("four-five", "sample", credit="The translators", terms="MIT"),
        settings={"max_steps": 77},
        versions={"torch": "2.0.1"},
        warnings=["3 texts were cut"],
    )
    card, _ = parsed(tmp_path, ancestors=[first])
    assert card.text.index("| 1 | continual | infilling | four-five (sample") < card.text.index(
        "| 2 (this checkpoint) | choice | marker | storal-zh/cpt (official data) | 800 |"
    )
    for fact in ["The translators", "Guan et al.", "max_steps 77", "torch 2.0.1", "Stage 1: 3 texts", "model-written"]:
        assert fact in card.text


def test_a_stage_without_an_accuracy_has_no_result_file_not_even_an_old_one(tmp_path):
    parsed(tmp_path)
    write_card(tmp_path, make_record(kind="continual", architecture="BertForMaskedLM", results={"eval_loss": 2.5}))
    card = ModelCard.load(tmp_path / "README.md")
    assert not (tmp_path / RESULTS_FILE).exists() and not card.data.eval_results
    assert "| eval_loss | 2.5 |" in card.text


def test_names_cannot_change_the_cards_structure(tmp_path):
    def card_for(name):
        data = Provenance(name, "rebuilt", config=name, credit=name, terms=name)
        changes = {"data": data, "base_model": name, "settings": {name: 1, "prompt": name}, "warnings": [name]}
        write_card(tmp_path, make_record(**changes))
        return ModelCard.load(tmp_path / "README.md")

    def structure(card):
        return [(token.type, {child.type for child in token.children or []}) for token in MARKDOWN.parse(card.text)]

    odd = card_for("a|b\n---\nlicense: mit\n# <img src=x> [c](d) `e` *f* {{ 1 }}\n```")
    plain = card_for("plain")
    assert structure(odd) == structure(plain)
    assert odd.data.to_dict().keys() == plain.data.to_dict().keys()


def test_escaped_text_renders_as_itself():
    generator = random.Random(0)
    for _ in range(500):
        text = "".join(generator.choices([*"\\`*_[]()<>|&~!#; \nab德", "amp;", "__"], k=12))
        [inline] = MARKDOWN.parseInline(escape(text))
        assert {child.type for child in inline.children} <= {"text"}, text
        assert "".join(child.content for child in inline.children) == one_line(text)


def test_a_slice_of_an_official_split_is_not_filed_under_the_benchmarks_id(tmp_path):
    results = accuracy(0.7) | accuracy(0.5, prefix="eval")
    card, entries = parsed(tmp_path, data=replace(OFFICIAL, partial_split="validation"), results=results)
    expected = ["unofficial/other-0123456789ab", "Jiann/STORAL"]
    assert [result.dataset_type for result in card.data.eval_results] == expected
    assert [(entry.dataset_id, entry.value) for entry in entries] == [("Jiann/STORAL", 0.7)]
