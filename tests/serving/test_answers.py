"""What the page says, with no browser."""

import csv
import html
import json
import re
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import openpyxl
import pytest

from hf_storal import ModelError, load_pipeline
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.by_language import ByLanguage
from hf_storal.models.texts import HAN_CHARACTER
from hf_storal.serving import refusals
from hf_storal.serving.examples import examples
from hf_storal.serving.jobs import JOBS
from hf_storal.serving.limits import MAX_CHARACTERS, MAX_FILE_BYTES, MAX_FILE_ROWS
from hf_storal.serving.markup import refusal_html
from hf_storal.serving.refusals import Refusal
from hf_storal.serving.service import Service
from hf_storal.serving.uploads import answer_file
from tests.chat_server import by_length
from tests.scripted import NO_STORY, Keywords, scripted_writer
from tests.tiny_models import make_t5

STORY, LINES = "A hare slept, and lost the race.", "Keep going.\nShare."
CHINESE_STORY, CHINESE_LINES = "兔子睡了一觉，输掉了比赛。", "要坚持。\n别贪心。"


def shown_by(job, service, story, typed="", language="en"):
    try:
        return JOBS[job](service, None, language, typed).for_story(story)
    except Refusal as refusal:
        return refusal_html(refusal, language)


chosen = partial(shown_by, "choose")


def alerts(shown):
    return [html.unescape(found) for found in re.findall('<p role="alert">(.*?)</p>', shown)]


def morals(shown):
    return re.findall('"candidate">(.*?)<', shown)


@pytest.fixture(scope="module")
def english_t5(tmp_path_factory):
    lines = [text for fable in sample_pairs("en") for text in fable.values()]
    return make_t5(tmp_path_factory.mktemp("english"), lines)


@pytest.fixture(scope="module")
def english(english_t5):
    return Service(load_pipeline(english_t5), ["Be kind.", "Be wise."])


def test_each_example_offers_its_own_moral_and_names_it_whatever_wins(pipe):
    assert len(examples()) == 8
    for example in examples():
        assert example.candidates.count(example.moral) == 1
        assert html.escape(example.moral) in chosen(Service(pipe), example.story, LINES)
    assert "own moral" not in chosen(Service(pipe), STORY, LINES)


def test_a_pasted_list_is_shown_as_the_clean_one(pipe):
    fables = sample_pairs("zh")[:4]
    story, candidates = fables[3]["story"], sorted(fable["moral"] for fable in fables)
    pasted = [f"{number}. {moral}" for number, moral in enumerate([*candidates, candidates[0]], 1)]
    clean = chosen(Service(pipe), story, "\n".join(candidates))
    assert sorted(morals(clean)) == candidates
    assert chosen(Service(pipe), story, "\n____\n".join(pasted)) == clean


@pytest.mark.parametrize(
    ("story", "lines", "cause"),
    [
        ("\u3000\n", LINES, "Enter a story"),
        ("x" * MAX_CHARACTERS, LINES, "over 50,000 characters"),
        (STORY, "Share.\n---\nShare.", "at least two different"),
        (STORY, "\n".join(map(str, range(1001))), "at most 1,000"),
        (STORY, "Share.\n" + "Keep going. " * 3000, "too long for this model"),
        (CHINESE_STORY, "Keep going, whatever the others may say. " * 5 + "\nShare.", "read the story's language"),
        (CHINESE_STORY, "", "read the story's language"),
        (STORY * 20, CHINESE_LINES, "language of the morals"),
        (STORY + "\ud800", LINES, "broken character"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_refusal_is_in_one_language_and_a_readers_words(english, story, lines, cause):
    shown = chosen(english, story, lines)
    (message,) = alerts(shown)
    assert cause in message
    assert not HAN_CHARACTER.search(message)
    assert re.fullmatch("[^A-Za-z]*。", *alerts(chosen(english, story, lines, "zh")))
    assert not re.search("token|row|input", message)
    assert not morals(shown)


def test_a_scorings_own_limit_is_put_in_a_readers_words(english_t5):
    shown = chosen(Service(load_pipeline(english_t5, "options")), STORY, "\n".join(map(str, range(27))))
    assert "too many morals for this model" in shown


def test_a_model_for_each_language_refuses_a_mixture():
    both = load_pipeline(ByLanguage({language: open_picker("overlap") for language in ("en", "zh")}))
    assert "must be in one language" in chosen(Service(both), CHINESE_STORY, LINES)


@pytest.mark.parametrize(
    ("story", "lines", "is_mixed"),
    [(CHINESE_STORY, LINES, True), (STORY, f"{LINES}\n要坚持。", True), (CHINESE_STORY, f"{CHINESE_LINES}\n42", False)],
)
def test_a_model_that_reads_anything_warns_of_a_mixture(pipe, story, lines, is_mixed):
    shown = chosen(Service(pipe), story, lines)
    assert morals(shown)
    assert ("not all in one language" in shown) is is_mixed


@pytest.mark.parametrize("lines", ["", LINES])
def test_the_page_says_when_a_story_was_cut(english, lines):
    assert "only part" in chosen(english, "The fox ran. " * 1000, lines)
    assert "only part" not in chosen(english, "The fox ran.", lines)


def test_the_page_says_when_the_model_is_unsure(pipe):
    assert "unsure" in chosen(Service(pipe), STORY, "Be kind.\nBe wise.\nBe calm.")
    assert "unsure" not in chosen(Service(pipe), STORY, f"Be kind.\n{STORY}")


def test_a_scoring_that_cannot_rank_a_bank_asks_for_candidates(english_t5):
    assert "Enter a few morals" in chosen(Service(load_pipeline(english_t5, "options")), "A fox.", "")


def test_the_writer_is_loaded_at_its_first_use_and_again_only_if_that_failed(pipe):
    attempts = []

    def open_writer():
        attempts.append(None)
        if len(attempts) == 1:
            raise ModelError("writer: not a model folder")
        return lambda story, seed, top_k: []

    service = Service(pipe, ["Be kind."], open_writer)
    assert morals(chosen(service, STORY, LINES)) and not attempts
    with pytest.raises(Refusal, match="not a model folder") as refused:
        service.write(STORY)
    assert refused.value.reason.status == 503
    for _ in range(2):
        shown = shown_by("write", service, STORY)
        assert "found no moral" in shown and not morals(shown)
    assert len(attempts) == 2


def test_only_a_real_probability_gets_a_percentage(service, server):
    long_list = "\n".join(f"Be kind {number} times." for number in range(30))
    server.answer = partial(by_length, with_rivals=False)
    voting = Service(load_pipeline(server.address))
    without = [shown_by("write", service, STORY), chosen(service, STORY), chosen(service, STORY, long_list)]
    without += [chosen(voting, STORY, LINES), shown_by("tag", voting, STORY, LINES)]
    assert all(morals(shown) and "%" not in shown for shown in without) and "closest of 30" in without[2]
    assert "%" in chosen(service, STORY, LINES) and "%" in shown_by("tag", service, STORY, LINES)


def test_a_language_that_the_writer_lacks_gets_the_lists_morals(service):
    shown = shown_by("write", service, CHINESE_STORY)
    assert "can't write" in alerts(shown)[0] and morals(shown) == morals(chosen(service, CHINESE_STORY))


@pytest.fixture
def answered(tmp_path, files):
    """What the page says of a file, and its downloads by their suffixes."""

    def answer(service, name, text, job="choose", typed="", language="en"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        shown = answer_file(JOBS[job](service, files, language, typed), tmp_path / name, lambda _: None)
        paths = [Path(unquote(found)) for found in re.findall('file=(.*?)"', shown)]
        return shown, {path.suffix: path for path in paths}

    return answer


def sheet(downloads):
    header, *rows = openpyxl.load_workbook(downloads[".xlsx"]).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_a_files_rows_line_up_and_every_bad_one_is_named_by_the_files_number(english, answered, tmp_path):
    good = f'"{STORY}",Keep going.,Share.'
    rows = [f"001,{good}", "", f"003,{CHINESE_STORY},a,b", *["004,,a,b"] * 6, "005,a,b,c,d", f"006,{good}"]
    shown, downloads = answered(english, "tales.csv", "\n".join(["ref,story,moral1,moral2", *rows]))
    found, (best, _) = sheet(downloads), english.pipe({"story": STORY, "candidates": LINES.split("\n")})
    assert [row["ref"] for row in found] == ["001", None, "003", *["004"] * 6, None, "006"]
    assert list(found[0].values())[:3] == [best["candidate"], best["index"] + 1, round(best["score"], 2)]
    assert (found[2]["In your file"], found[3]["Note"]) == ("Row 4", "The story is empty.")
    assert re.findall(r"<small>Row (\d+)", shown) == list(map(str, range(4, 12))) and str(tmp_path) not in shown
    assert openpyxl.load_workbook(downloads[".xlsx"]).active.column_dimensions["F"].width > len(STORY)
    first = next(csv.DictReader(downloads[".csv"].read_text("utf-8-sig").splitlines()))
    assert first["How sure"] == f"{best['score']:.0%}"


@pytest.mark.parametrize("name", ["tales.csv", "tales.xlsx"])
def test_blank_rows_under_the_header_keep_their_places(english, answered, tmp_path, name):
    rows = [["My tales"], ["ref", "story", "moral1", "moral2"], [], [], ["r5", "A hare.", "Go.", "Share."]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    saved = (tmp_path / "book.xlsx").read_bytes() if name.endswith("xlsx") else "\n".join(map(",".join, rows))
    assert [row["ref"] for row in sheet(answered(english, name, saved)[1])] == [None, None, "r5"]


@pytest.mark.parametrize(
    ("header", "answer", "number"),
    [
        ("moral1,moral2", "2", 2),
        ("option1,option2", "2", 2),
        ("ending0,ending1", "1", 1),
        ("option1,option2", "B", "B"),
        ("A,B", "Steady on.", "B"),
    ],
)
def test_the_choice_is_numbered_as_the_files_own_answers_are(answered, header, answer, number):
    service = Service(load_pipeline(Keywords("Steady")))
    (row,) = sheet(answered(service, "a.csv", f"story,{header},answer\nA fox.,Share.,Steady on.,{answer}")[1])
    assert list(row.values())[:3] == ["Steady on.", number, "yes"]


def test_a_document_gives_a_row_for_each_of_its_stories(service, answered):
    _, downloads = answered(service, "tales.md", f"# One\n{STORY}\n# Two\n{NO_STORY}", "write")
    first, second = sheet(downloads)
    assert next(iter(first.values())).startswith("Steady") and (first["title"], first["Story"]) == ("One", STORY)
    assert "found no moral" in second["Note"]


def test_json_keeps_the_keys_for_programs_and_gets_the_visitors_list(english, answered):
    for typed, bank in (("", english.morals), ("1. Run.\n2. Hide.", ["Run.", "Hide."])):
        _, downloads = answered(english, "tales.jsonl", f'{{"story": "{STORY}"}}\n7', typed=typed)
        first, bad = map(json.loads, downloads[".jsonl"].read_text().splitlines())
        assert bank[first["prediction"]] == first["candidate"] == english.suggest(STORY, bank)[0]["candidate"]
        assert bad["row"] == 2 and "JSON object" in bad["error"]


def test_a_file_is_tagged_in_the_pages_language(answered):
    service = Service(load_pipeline(Keywords("Steady")))
    (row,) = sheet(answered(service, "a.txt", STORY, "tag", "- greed\n- Steady work wins.", "zh")[1])
    assert list(row)[:2] == ["符合的主题", "备注"] and row["符合的主题"] == "Steady work wins." and row["greed"] < 0.5


def test_a_quiz_keeps_its_bad_rows_and_comes_back_with_no_model(service, pipe, answered):
    text = f'id,story,moral\n1,"{STORY}",Steady work wins.\n2,"{NO_STORY}",\n'
    shown, made = answered(service, "tales.csv", text, "quiz")
    assert "Row 3" in shown and [(row["id"], bool(row["error"])) for row in sheet(made)] == [("1", False), ("2", True)]
    book = openpyxl.load_workbook(made[".xlsx"])
    book.active.delete_rows(3)
    book.save(made[".xlsx"])
    _, again = answered(Service(pipe, open_writer=pytest.fail), "tales-quiz.xlsx", made[".xlsx"].read_bytes(), "quiz")
    assert again[".gift"].name == "tales-quiz.gift" and "=Steady work wins." in again[".gift"].read_text()
    assert again[".html"].read_text() == made[".html"].read_text()


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("many.txt", "A fox.\n" * (MAX_FILE_ROWS + 1), refusals.FILE_TOO_LARGE),
        ("large.txt", "a" * (MAX_FILE_BYTES + 1), refusals.FILE_TOO_LARGE),
        ("tales.docx", "A fox.", refusals.BAD_FILE),
        ("tales.csv", "a,b\n1,2", refusals.BAD_FILE),
    ],
    ids=["rows", "bytes", "type", "columns"],
)
def test_an_unusable_file_is_refused_without_the_model(pipe, answered, tmp_path, name, text, reason):
    service = Service(pipe, open_writer=scripted_writer)
    service.turns.close()
    with pytest.raises(Refusal) as refused:
        answered(service, name, text)
    assert refused.value.reason is reason
    assert not re.search(f"{re.escape(str(tmp_path))}|--", str(refused.value))
