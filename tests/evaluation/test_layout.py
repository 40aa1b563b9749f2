"""The report as it is laid out: its page in Chromium, and its tables by LaTeX."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from hf_storal.evaluation.report import write_report
from hf_storal.store.records import StageRecord
from tests.evaluation.runs import choice_rows, entry, save_choice_stage, save_run
from tests.evaluation.writing.test_written_runs import save_writer

LONG = "after-stories@learning_rate=0.0001,max_seq_length=384"
CHROMIUM, PDFLATEX = shutil.which("chromium"), shutil.which("pdflatex")
PHONE = 390


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """With every kind of wide table, and long names."""
    folder = tmp_path_factory.mktemp("run")
    rows = [row | {"grade": at % 12, "pupil": at} for at, row in enumerate(choice_rows(48))]
    entries = []
    for at, name in enumerate(["plain", LONG]):
        for seed in range(2):
            path = folder / f"{name}-{seed}"
            save_choice_stage(path, 30 + 12 * at + seed, rows, threshold=0.6, origin="official")
            settings = {f"a_setting_of_number_{n}": f"organisation/model-number-{at}" for n in range(9)}
            replace(StageRecord.load(path), settings=settings).save(path)
            described = {"model": "likelihood, flan-t5-base", "baseline": "plain" if at else None, "published": 71.86}
            entries.append(entry(name, seed, **described))
        save_writer(folder / f"w{name}-0", 5 + 10 * at, "mo2st")
        entries.append(entry(f"w{name}", kind="generation", task="MO2ST", baseline="wplain" if at else None))
    save_run(folder, entries)
    write_report(folder, ["grade", "pupil"])
    return folder


@pytest.fixture(scope="module")
def tab(run):
    playwright = pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--no-first-run"]
        tab = driver.chromium.launch(executable_path=CHROMIUM, args=flags).new_page(offline=True)
        tab.set_content((run / "report.html").read_text("utf-8"))
        yield tab


def measured(tab, width, selector, measure):
    tab.set_viewport_size({"width": width, "height": 800})
    found = tab.eval_on_selector_all(selector, f"all => all.map(each => {{ {measure} }})")
    assert found
    return found


@pytest.mark.parametrize("width", [1100, 1920])
def test_no_table_is_clipped_on_a_wide_screen(tab, width):
    assert max(measured(tab, width, ".scroll", "return each.scrollWidth - each.clientWidth")) <= 1


def test_a_rows_name_stays_in_view_when_a_phone_scrolls_its_table(tab):
    measure = """each.scrollLeft = 9999;
        const box = each.getBoundingClientRect(), name = each.querySelector('td').getBoundingClientRect();
        return [each.scrollLeft, name.left - box.left, name.width / box.width]"""
    scrolled = [place for distance, *place in measured(tab, PHONE, ".scroll", measure) if distance]
    assert scrolled and all(abs(left) < 1 and share < 0.5 for left, share in scrolled)
    assert measured(tab, PHONE, "html", "return each.scrollWidth") == [PHONE]


@pytest.mark.parametrize("width", [PHONE, 768, 1100])
def test_written_examples_have_room_beside_a_long_name(tab, width):
    assert min(measured(tab, width, ".examples dd", "return each.getBoundingClientRect().width")) > 200


def test_the_columns_of_each_latex_table_share_one_line_and_lose_no_figure(run):
    for path in run.glob("report-*.tex"):
        gap = 2 * float(re.search(r"tabcolsep\}\{([\d.]+)", text := path.read_text())[1])
        for columns in re.findall(r"\\begin\{tabular\}(.*)", text):
            shares = list(map(float, re.findall(r"p\{([\d.]+)\\linewidth", columns)))
            assert 0.9 < sum(shares) + gap * (len(shares) - 1) <= 1
    results = (run / "report-results.tex").read_text()
    assert all(part in results for part in ("63.5", "+25.0", "71.86", "TF-IDF: 50.0", "rows: 48 test"))


@pytest.mark.skipif(PDFLATEX is None, reason="pdflatex is not on PATH")
@pytest.mark.parametrize("size", [10, 12])
def test_every_latex_table_fits_an_articles_page(run, tmp_path, size):
    tables = "".join(rf"\input{{{path}}}\clearpage" for path in run.glob("report-*.tex"))
    document = rf"\documentclass[{size}pt]{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    command = [PDFLATEX, "-draftmode", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
