import numpy as np
import pandas as pd
import pytest
from datasets import Dataset

from hf_storal import ModelError, load_pipeline
from hf_storal.models import MoralChoicePipeline
from hf_storal.models.ranking import pick
from tests.rows import choice_rows

ROWS = choice_rows(3)
STORIES, BANK = [row["story"] for row in ROWS], ["Be kind.", "Be wise.", "Slow work wins."]


@pytest.fixture(scope="module")
def pipeline(tiny_gpt2):
    return load_pipeline(tiny_gpt2)


def scores(ranking):
    return [(choice["index"], choice["score"]) for choice in ranking]


def test_stray_spaces_change_no_score(pipeline):
    spaced = [f" {moral.replace(' ', chr(0xA0))} \n" for moral in BANK]
    clean = pipeline({"story": "A fox\nran.", "candidates": BANK})
    assert scores(pipeline({"story": "\tA fox\r\nran. ", "candidates": spaced})) == scores(clean)
    assert scores(pipeline.suggest(" A fox ran. ", spaced)) == scores(pipeline.suggest("A fox ran.", BANK))


def test_top_k_keeps_the_best_and_no_argument_is_swallowed(pipeline):
    assert pipeline(ROWS, top_k=1, batch_size=2) == [ranking[:1] for ranking in pipeline(ROWS)]
    assert (
        len(MoralChoicePipeline(pipeline.picker.engine.network, processor=pipeline.picker.processor, top_k=2)(ROWS[2]))
        == 2
    )
    for wrong in ({"top_k": 0}, {"top_k": "1"}, {"topk": 1}):
        with pytest.raises(ModelError, match="top_k"):
            pipeline(ROWS, **wrong)


@pytest.mark.parametrize(
    "hold", [tuple, iter, np.array, lambda x: pd.Series(x, [7, 5, 9]), lambda x: Dataset.from_dict({"x": x})["x"]]
)
def test_texts_come_in_any_container(pipeline, hold):
    assert pipeline.suggest(hold(STORIES), hold(BANK), 2) == [pipeline.suggest(story, BANK, 2) for story in STORIES]
    assert pipeline({"story": "a fox", "candidates": hold(BANK)}) == pipeline({"story": "a fox", "candidates": BANK})


def test_rows_come_in_any_table(pipeline):
    table = pd.DataFrame(ROWS, index=[7, 5, 9])
    assert pipeline(table) == pipeline(Dataset.from_list(ROWS)) == pipeline(pd.Series(ROWS)) == pipeline(ROWS)
    assert pipeline(table.iloc[1]) == pipeline(ROWS[1])


@pytest.mark.parametrize(
    ("story", "bank", "cause"),
    [("a", "Be kind.", "list of texts"), ("a", [], "no morals"), (["a", np.nan], BANK, "row 2: the story must be")],
)
def test_suggest_names_what_is_wrong(pipeline, story, bank, cause):
    with pytest.raises(ModelError, match=cause):
        pipeline.suggest(story, bank)


def test_copies_of_one_candidate_tie_at_chance():
    assert 30 < sum(pick([str(number)] * 2, [0.5, 0.5]) for number in range(100)) < 70
