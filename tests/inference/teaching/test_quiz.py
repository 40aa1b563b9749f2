import csv
import json
import re
from collections import Counter

import openpyxl
import pytest

from hf_storal import read_choices
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.teaching import cautions
from hf_storal.inference.teaching.quizzer import Quizzer
from hf_storal.inference.teaching.stated_moral import without_moral
from tests.chat_server import completion, message_of
from tests.data.table_files import write
from tests.rows import write_jsonl
from tests.scripted import NO_STORY, OPPOSITES, PLOTS, scripted_writer

STORY, MORAL = "A hare slept, and lost the race to a tortoise.", "Steady effort wins in the end."
ODD = {"story": "=A fox said {no}: 1 < 2 & ~3 #4 \\n.\n// He left.", "moral": "%50% <of> [all] -> a = b."}


def by_kind(item):
    return dict(zip(item["kinds"], item["candidates"], strict=True))


@pytest.fixture
def scripted(monkeypatch):
    monkeypatch.setattr("hf_storal.cli.teaching.load_quizzer", lambda *_, **__: Quizzer(scripted_writer()))
    monkeypatch.setattr("hf_storal.cli.teaching.writer_identity", lambda *_, **__: "scripted")


def test_an_item_has_one_of_each_kind_and_no_second_right_answer():
    item = Quizzer(scripted_writer())(STORY, MORAL)
    found = by_kind(item)
    assert found["moral"] == item["candidates"][item["label"]] == MORAL and found["plot"] in PLOTS
    assert found["opposite"] in ("Give up.", "It is wisest to give up at the very start.") and "other" in found
    assert (item["moral_source"], item["warning"]) == ("given", "")


def test_a_kind_with_no_sound_draft_gives_way_to_another_storys_moral():
    drafts = {"plot": ["兔子睡着了。", "It breaks o", "Why?"], "opposite": [OPPOSITES[0], MORAL.lower()]}
    assert sorted(Quizzer(scripted_writer(**drafts))(STORY, MORAL)["kinds"]) == ["moral", "other", "other", "other"]


def test_what_a_teacher_should_look_at_is_said():
    assert cautions.MAY_BE_RIGHT in Quizzer(scripted_writer(right=[" "]))(STORY, "Go on, and on.")["warning"]
    warning = Quizzer(scripted_writer())(STORY, "坚持" * 150)["warning"]
    assert all(each in warning for each in (cautions.MAY_NOT_FIT, cautions.LENGTH_SHOWS, cautions.LANGUAGE_SHOWS))


def test_a_written_moral_is_marked_and_a_text_that_is_no_story_gets_no_item():
    item, nothing = Quizzer(scripted_writer())([STORY, NO_STORY])
    assert item["moral_source"] == "written" and by_kind(item)["moral"].startswith("Steady") and nothing is None


def test_neither_place_nor_length_nor_a_full_stop_gives_the_key_away():
    stories = [fable["story"] for fable in sample_pairs("en")[:16]]
    moral = "Steady effort wins in the long run"
    items = Quizzer(scripted_writer())(stories, [moral] * 16)
    assert Counter(item["label"] for item in items) == dict.fromkeys(range(4), 4)
    ranks = Counter(sum(len(text) < len(moral) for text in item["candidates"]) for item in items)
    assert ranks == dict.fromkeys(range(4), 4)
    assert not any(text.endswith(".") for item in items for text in item["candidates"])


def test_wrong_answers_are_in_the_storys_script():
    writer = scripted_writer(plot=["He slept.", "兔子在树下睡觉。"], opposite=["不对！恰恰相反，骄傲的人会赢。"])
    found = by_kind(Quizzer(writer)("兔子在樹下睡覺，烏龜贏了這場比賽。", "堅持就是勝利。"))
    assert (found["plot"], found["opposite"]) == ("兔子在樹下睡覺。", "驕傲的人會贏。")


@pytest.mark.parametrize(
    ("story", "given", "parted"),
    [
        ("He lost.\nMoral: keep going.", "", ("He lost.", "Keep going.")),
        ("He lost. The moral of the story is that pride hurts.", "Go on.", ("He lost.", "Go on.")),
        ("兔子输了。这个故事告诉我们，不要骄傲。", "", ("兔子输了。", "不要骄傲。")),
        ("He lost. Keep going!", "keep going", ("He lost.", "keep going")),
        ("He began the lesson: sums. They slept.", "", ("He began the lesson: sums. They slept.", "")),
    ],
)
def test_a_moral_that_the_story_states_is_not_printed_with_it(story, given, parted):
    assert without_moral(story, given) == parted


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_a_quiz_is_read_back_in_order_and_taken_back_unchanged(cli, scripted, tmp_path, monkeypatch, suffix):
    rows = [{"id": "007", "title": "Odd", **ODD}, {"story": NO_STORY}, {"id": "8", "story": STORY, "moral": MORAL}]
    source, made, again = write_jsonl(tmp_path / "a.jsonl", rows), tmp_path / f"b{suffix}", tmp_path / f"c{suffix}"
    printed = cli("quiz", source, "--keep", "id")
    assert "a.jsonl, line 2" in cli.stderr
    cli("quiz", source, "--keep", "id", "--output", made)
    items = list(map(json.loads, printed.splitlines()))
    assert [(row["candidates"], row["label"]) for row in read_choices(made)] == [
        (item["candidates"], item["label"]) for item in items
    ]
    monkeypatch.setattr("hf_storal.cli.teaching.load_quizzer", pytest.fail)
    cli("quiz", made, "--output", again)
    read = (
        (lambda path: list(openpyxl.load_workbook(path).active.values)) if suffix == ".xlsx" else type(made).read_bytes
    )
    assert read(again) == read(made)
    assert json.loads(cli("quiz", again).splitlines()[0]) == items[0]


def test_an_edited_sheet_keeps_its_edits_and_gets_its_new_rows_made(cli, cli_error, scripted, tmp_path):
    header = "story,option_a,option_b,option_c,answer,moral_source,mine\n"
    sheet = write(tmp_path, "a.csv", f'{header}A fox.,<b>Run.</b>,Hide.,,b,given,x\n"{STORY}",,,,,,y\n')
    edited, new = map(json.loads, cli("quiz", sheet).splitlines())
    assert (edited["candidates"], edited["label"], edited["mine"]) == (["<b>Run.</b>", "Hide."], 1, "x")
    assert (len(new["candidates"]), new["moral_source"], new["mine"]) == (4, "written", "y")
    assert "row 2: label 'D'" in cli_error("quiz", write(tmp_path, "b.csv", f"{header}A fox.,Run.,Hide.,,D,given,\n"))
    assert ".gift, .html" in cli_error("quiz", sheet, "--output", tmp_path / "quiz.pdf")


def test_text_stays_text_in_gift_and_in_print(cli, tmp_path):
    item = {"title": "A::B", "story": ODD["story"], "candidates": ["<i>No.</i>", ODD["moral"]], "label": 1}
    asked = {"story": "兔子输了。", "question": "谁输了？", "candidates": ["兔子", "乌龟"], "label": 0}
    source = write_jsonl(tmp_path / "a.jsonl", [item | {"moral_source": "written"}, asked])
    for name in ("quiz.gift", "quiz.html"):
        cli("quiz", source, "--output", tmp_path / name)
    assert (tmp_path / "quiz.gift").read_text().splitlines() == [
        "// A model wrote the right answer.",
        r"::1. A\:\:B::[plain]\=A fox said \{no\}\: 1 < 2 & \~3 \#4 \\n.\n// He left.\n\n"
        "What is the moral of this story? {",
        "~<i>No.</i>",
        r"=[plain]%50% <of> [all] -> a \= b.",
        *["}", "", r"::2.::[plain]兔子输了。\n\n谁输了？ {", "=兔子", "~乌龟", "}", ""],
    ]
    questions, key = (tmp_path / "quiz.html").read_text().split('id="key"')
    assert "<li>&lt;i&gt;No.&lt;/i&gt;</li>" in questions and "<of>" not in questions + key
    assert re.findall("<b>(.)</b>", key) == ["B", "A"] and "A model wrote" in key and "A model" not in questions


def test_a_server_with_no_confidence_writes_and_checks(cli, server, tmp_path):
    def answer(request):
        message = message_of(request)
        if found := re.search(r"(?m)^(\w)\. " + ("Yes$" if "Steady" in message else "No$"), message):
            return completion(found[1])
        return completion("The hare slept." if "happens" in message else "Wrong! The truth is: Resting wins races.")

    server.answer = answer
    item = json.loads(
        cli("quiz", server.address, write_jsonl(tmp_path / "a.jsonl", [{"story": STORY, "moral": MORAL}]))
    )
    assert (by_kind(item)["plot"], by_kind(item)["opposite"]) == ("The hare slept.", "Resting wins races.")


def test_a_stated_moral_may_follow_a_comma():
    assert without_moral(f"{STORY} The moral of the story is, never rest.", "") == (STORY, "Never rest.")


def test_a_sheet_keeps_an_item_with_no_key_and_a_column_of_classes(cli, tmp_path):
    lines = [
        "class,story,option_a,option_b,answer,moral_source",
        "3b,A fox ran.,Run.,Sit.,A,given",
        "4a,A hen sat.,Fly.,Rest.,,given",
    ]
    (tmp_path / "quiz.csv").write_text("\n".join(lines))
    cli("quiz", tmp_path / "quiz.csv", "--output", tmp_path / "again.csv", "--on_error", "keep")
    good, bad = csv.DictReader((tmp_path / "again.csv").read_text("utf-8-sig").splitlines())
    assert (good["class"], good["answer"], good["error"]) == ("3b", "A", "")
    assert [bad[key] for key in ("class", "story", "option_b")] == ["4a", "A hen sat.", "Rest."] and bad["error"]
