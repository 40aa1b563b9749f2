import json

import pytest

from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from tests.data.table_files import CLEAN, write

LINES = "".join(json.dumps(row) + "\n" for row in CLEAN)
GOOD = '{"story": "s", "candidates": ["a", "b"], "label": 0}\n'


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "text",
    [
        "\n" + LINES.replace("\n", "\r\n\r\n"),
        json.dumps(CLEAN),
        json.dumps(CLEAN, indent=2),
        json.dumps({"version": 1, "question": "Which moral fits?", "data": CLEAN}, indent=2),
        "".join(json.dumps(row, indent=2) for row in CLEAN),
        "{}" + LINES.replace("\n", " {}{ }\n{}\n"),
        json.dumps([{}, *CLEAN, {}]),
    ],
    ids=["lines", "array", "indented", "wrapped", "objects", "empty objects", "empty items"],
)
def test_every_shape_gives_the_clean_rows(tmp_path, name, text):
    assert read_choices(write(tmp_path, name, text)).to_list() == CLEAN


def test_numbers_and_line_separators_stay_as_typed(tmp_path):
    path = write(tmp_path, "a.jsonl", '{"story": "a\u2028b", "candidates": [1.50, 7], "label": 1.0}')
    assert read_choices(path)[0] == {"story": "a\u2028b", "candidates": ["1.50", "7"], "label": 1}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (GOOD[:-9], "broken JSON"),
        ("[" * 100_000, "broken JSON"),
        ('"story"', "a row must be a JSON object"),
        (GOOD.replace('"s"', '[["s"]]'), "'story' must be text"),
        (GOOD.replace('"s"', '"\\ud83d"'), "'story' holds '.ud83d'"),
        (GOOD.replace('"b"', '{"b": 1}'), "'candidates' must be text"),
        (GOOD.replace("0}", '0, "label": 1}'), "'label' appears twice"),
        (GOOD.replace("0}", "true}"), "label 'True' is not"),
        (GOOD.replace("0}", "0.5}"), "label '0.5' is not"),
        (GOOD.replace('"b"', ", ".join(['"b"'] * 64)), "65 candidates; the limit is 64"),
        (GOOD.replace("story", "tale"), "no 'story' column"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_lines_are_named(tmp_path, line, cause):
    with pytest.raises(UserError, match=f"a.jsonl, line 3: {cause}"):
        read_choices(write(tmp_path, "a.jsonl", GOOD + "{}\n" + line))
