import re
from html.parser import HTMLParser

import pytest

from hf_storal.cli import main
from hf_storal.evaluation.predictions import read_predictions, write_predictions
from hf_storal.evaluation.report import write_report
from tests.evaluation.runs import choice_rows, entry, save_choice_stage, save_losses, save_run

STORY = "<script>alert(1)</script> 乌鸦 | ![x](y)"
MODEL = "四书 <i>$a$</i> | b"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], {}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data.strip())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    save_choice_stage(folder / "base-0", 70, choice_rows(story=STORY))
    save_choice_stage(folder / "td-0", 73, choice_rows(story=STORY), warnings=[f"3 stories leak: {STORY}"])
    save_losses(folder / "td-0", [1.5, 1.0, 0.5])
    entries = [entry("base"), entry("td", model=MODEL, baseline="base", published=71.86), entry("late")]
    save_run(folder, entries, description=STORY)
    write_report(folder)
    return folder


def test_page_is_self_contained_and_text_stays_text(run):
    page = Page(run / "report.html")
    assert not {"script", "i", "img", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert MODEL in page.texts["td"]
    assert {"td", "TF-IDF", "no story", "chance", "training", "validation"} <= set(page.texts["text"])
    assert page.tags.count("svg") == 3


def test_mistakes_come_most_confident_first(run):
    assert Page(run / "report.html").texts["blockquote"][:5] == [f"{STORY} {i}" for i in (99, 98, 97, 96, 95)]


@pytest.mark.parametrize("name", ["report.md", "report.html"])
def test_both_files_give_the_findings(run, name):
    text = (run / name).read_text(encoding="utf-8")
    expected = ["73.0", "(63.6-80.7)", "+3.0", "within noise", "n=50", "sample data", "Aesop", "3 stories leak"]
    assert [part for part in [*expected, "Not finished: late"] if part not in text] == []
    assert "71.86" not in text


def test_markdown_keeps_text_as_text(run):
    text = (run / "report.md").read_text(encoding="utf-8")
    assert "乌鸦" in text
    assert not re.search(r"(?<!\\)(<script|<i|\[x)", text)
    table = text.split("## CPT\n\n")[1].split("\n\n")[0].splitlines()
    assert [len(re.findall(r"(?<!\\)\|", line)) for line in table] == [12] * 4


def test_command_takes_one_stage_and_rewrites_its_own_files(tmp_path, capsys):
    save_choice_stage(tmp_path, 73)
    assert main(["report", str(tmp_path)]) == 0
    assert capsys.readouterr().out.splitlines() == [str(tmp_path / "report.md"), str(tmp_path / "report.html")]
    save_choice_stage(tmp_path, 81)
    assert main(["report", str(tmp_path)]) == 0
    assert "| 81.0 (" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_a_blend_reports_the_rows_that_it_answers(tmp_path):
    # 0.8 for the 50 right rows; the last 20 mistakes, from 0.5 + 81/202, are surer than 0.9.
    for name, threshold in (("bold", 0.5), ("wary", 0.9), ("_mute", 1.0)):
        save_choice_stage(tmp_path / f"{name}-0", 50, threshold=threshold, kind="blend", method="blend")
    save_run(tmp_path, [entry(name, kind="blend") for name in ("bold", "wary", "_mute")])
    for path in write_report(tmp_path):
        text = path.read_text(encoding="utf-8")
        expected = ["calibration error", "(40.4-59.6) on 100.0% of rows", "(0.0-16.1) on 20.0%", "on 0.0% of rows"]
        assert [part for part in expected if part not in text] == []
        assert "(blend)" not in text and "Loss curves" not in text
    labels = Page(tmp_path / "report.html").texts["text"]
    assert "threshold for unsure" in labels and labels.count("_mute") == 2


@pytest.mark.parametrize(("kept", "charts"), [([], 1), (["probabilities"], 2)])
def test_older_predictions_get_a_curve_if_they_have_probabilities(tmp_path, kept, charts):
    save_choice_stage(tmp_path, 73)
    path, keys = tmp_path / "test_predictions.jsonl", ["id", "prediction", "label", *kept]
    write_predictions(path, [{key: row[key] for key in keys} for row in read_predictions(path)])
    assert Page(write_report(tmp_path)[1]).tags.count("svg") == charts


def test_a_run_with_nothing_finished_says_so(tmp_path):
    save_run(tmp_path, [entry("base")])
    assert all("Not finished: base." in path.read_text(encoding="utf-8") for path in write_report(tmp_path))


def test_someone_elses_report_is_kept(tmp_path, capsys):
    save_run(tmp_path, [entry("base")])
    (tmp_path / "report.html").write_text("mine")
    assert main(["report", str(tmp_path)]) == 1
    assert "report.html: hf-storal did not write" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"
    assert not (tmp_path / "report.md").exists()


def test_another_folder_is_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 1
    assert "no run.json or stage.json" in capsys.readouterr().err
