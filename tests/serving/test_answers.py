"""What the page says, with no browser."""

import csv
import html
import re

import pytest

from hf_storal import ModelError, load_pipeline
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.by_language import ByLanguage
from hf_storal.serving import refusals
from hf_storal.serving.answers import file_html, ranked_html, written_html
from hf_storal.serving.examples import examples
from hf_storal.serving.limits import MAX_CHARACTERS, MAX_FILE_BYTES, MAX_FILE_ROWS
from hf_storal.serving.refusals import Refusal
from hf_storal.serving.service import Service
from hf_storal.serving.uploads import answer_file
from tests.tiny_models import make_t5

STORY, LINES = "A hare slept, and lost the race.", "Keep going.\nShare."
CHINESE_STORY, CHINESE_LINES = "兔子睡了一觉，输掉了比赛。", "要坚持。\n别贪心。"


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
        assert html.escape(example.moral) in ranked_html(Service(pipe), example.story, LINES)
    assert "own moral" not in ranked_html(Service(pipe), STORY, LINES)


def test_a_pasted_list_is_shown_as_the_clean_one(pipe):
    fables = sample_pairs("zh")[:4]
    story, candidates = fables[3]["story"], sorted(fable["moral"] for fable in fables)
    pasted = [f"{number}. {moral}" for number, moral in enumerate([*candidates, candidates[0]], 1)]
    clean = ranked_html(Service(pipe), story, "\n".join(candidates))
    assert sorted(morals(clean)) == candidates
    assert ranked_html(Service(pipe), story, "\n____\n".join(pasted)) == clean


@pytest.mark.parametrize(
    ("story", "lines", "cause"),
    [
        ("\u3000\n", LINES, "Enter a story"),
        ("x" * MAX_CHARACTERS, LINES, "over 50,000 characters"),
        (STORY, "Share.\n---\nShare.", "at least two different"),
        (STORY, "\n".join(map(str, range(65))), "at most 64"),
        (STORY, "Share.\n" + "Keep going. " * 3000, "too long for this model"),
        (CHINESE_STORY, "Keep going, whatever the others may say. " * 5 + "\nShare.", "read the story's language"),
        (CHINESE_STORY, "", "read the story's language"),
        (STORY * 20, CHINESE_LINES, "language of the morals"),
        (STORY + "\ud800", LINES, "broken character"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_refusal_is_in_both_languages_and_a_readers_words(english, story, lines, cause):
    shown = ranked_html(english, story, lines)
    (message,) = alerts(shown)
    assert cause in message
    assert message.endswith("。")
    assert not re.search("token|row|input", message)
    assert not morals(shown)


def test_a_scorings_own_limit_is_put_in_a_readers_words(english_t5):
    shown = ranked_html(Service(load_pipeline(english_t5, "options")), STORY, "\n".join(map(str, range(27))))
    assert "too many candidates for this model" in shown


def test_a_model_for_each_language_refuses_a_mixture():
    both = load_pipeline(ByLanguage({language: open_picker("overlap") for language in ("en", "zh")}))
    assert "must be in one language" in ranked_html(Service(both), CHINESE_STORY, LINES)


@pytest.mark.parametrize(
    ("story", "lines", "is_mixed"),
    [(CHINESE_STORY, LINES, True), (STORY, f"{LINES}\n要坚持。", True), (CHINESE_STORY, f"{CHINESE_LINES}\n42", False)],
)
def test_a_model_that_reads_anything_warns_of_a_mixture(pipe, story, lines, is_mixed):
    shown = ranked_html(Service(pipe), story, lines)
    assert morals(shown)
    assert ("not all in one language" in shown) is is_mixed


@pytest.mark.parametrize("lines", ["", LINES])
def test_the_page_says_when_a_story_was_cut(english, lines):
    assert "only part" in ranked_html(english, "The fox ran. " * 1000, lines)
    assert "only part" not in ranked_html(english, "The fox ran.", lines)


def test_the_page_says_when_the_model_is_unsure(pipe):
    assert "unsure" in ranked_html(Service(pipe), STORY, "Be kind.\nBe wise.\nBe calm.")
    assert "unsure" not in ranked_html(Service(pipe), STORY, f"Be kind.\n{STORY}")


def test_a_scoring_that_cannot_rank_a_bank_asks_for_candidates(english_t5):
    assert "Enter candidates" in ranked_html(Service(load_pipeline(english_t5, "options")), "A fox.", "")


def test_the_writer_is_loaded_at_its_first_use_and_again_only_if_that_failed(pipe):
    attempts = []

    def open_writer():
        attempts.append(None)
        if len(attempts) == 1:
            raise ModelError("writer: not a model folder")
        return lambda story, seed, top_k: []

    service = Service(pipe, ["Be kind."], open_writer)
    assert morals(ranked_html(service, STORY, LINES)) and not attempts
    with pytest.raises(Refusal, match="not a model folder") as refused:
        service.write(STORY)
    assert refused.value.reason.status == 503
    for _ in range(2):
        shown = written_html(service, STORY)
        assert "wrote nothing" in shown and morals(shown) == ["Be kind."]
    assert len(attempts) == 2


def test_a_retelling_is_not_shown_as_a_moral(service):
    shown = written_html(service, "A tale retold.")
    assert "wrote nothing" in shown and "from a bank of 550" in shown and "retold" not in shown


def answered(service, folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return answer_file(service, folder / name, folder, lambda *_: None)


def test_a_file_keeps_its_columns_and_names_its_bad_rows(english, tmp_path):
    stories = [f"{STORY} {number}" for number in range(9)]
    rows = [f'00{number},"{story}",Keep going.,Share.' for number, story in enumerate([*stories, CHINESE_STORY, ""])]
    text = "\n".join(["ref,story,moral1,moral2", *rows])
    output, outcome = answered(english, tmp_path, "tales.csv", text)
    found = list(csv.DictReader(output.read_text("utf-8-sig").splitlines()))
    best = [ranking[0] for ranking in english.pipe([{"story": s, "candidates": LINES.split("\n")} for s in stories])]
    assert [row["ref"] for row in found] == [f"00{number}" for number in range(9)]
    assert [float(row["confidence"]) for row in found] == pytest.approx([item["score"] for item in best], abs=1e-4)
    assert re.search(r"tales.csv, row 11: [^<]*读不懂故事", file_html(outcome))
    assert "tales.csv, row 12: The story is empty. 故事是空的。" in file_html(outcome)
    assert str(tmp_path) not in file_html(outcome)


def test_a_document_gives_a_row_for_each_of_its_stories(english, tmp_path):
    _, outcome = answered(english, tmp_path, "tales.md", f"# One\n{STORY}\n# Two\n{STORY}")
    assert outcome.written == 2


def test_stories_alone_get_the_servers_bank(english, tmp_path):
    output, _ = answered(english, tmp_path, "tales.jsonl", f'{{"story": "{STORY}"}}')
    assert english.suggest(STORY)[0]["candidate"] in output.read_text()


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
def test_an_unusable_file_is_refused_without_the_model(pipe, tmp_path, name, text, reason):
    service = Service(pipe)
    service.turns.close()
    with pytest.raises(Refusal) as refused:
        answered(service, tmp_path, name, text)
    assert refused.value.reason is reason
    assert not re.search(f"{re.escape(str(tmp_path))}|--", str(refused.value))
