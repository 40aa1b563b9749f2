"""The served page, in Chromium."""

import re
import shutil
import time
from urllib.parse import urlsplit

import openpyxl
import pytest

from hf_storal.models.texts import HAN_CHARACTER
from hf_storal.serving import browser
from hf_storal.serving.examples import examples_in
from hf_storal.serving.jobs import JOBS
from hf_storal.serving.service import Service
from tests.scripted import scripted_writer

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=120_000)

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PHONE, DESKTOP = {"width": 390, "height": 720}, {"width": 1200, "height": 800}
STORY, LINES = "A hare slept, and lost the race.", "Keep going.\nA hare should not sleep.\nShare."


@pytest.fixture(scope="module")
def tab(page):
    """It may reach loopback only, and must not try anything else."""
    outside = []

    def block(route):
        outside.append(route.request.url)
        route.abort()

    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=CHROMIUM, args=BROWSER_FLAGS).new_page(viewport=DESKTOP)
        tab.set_default_timeout(120_000)
        tab.route(lambda url: urlsplit(url).hostname != "127.0.0.1", block)
        tab.goto(page.local_url)
        yield tab
    assert outside == []
    assert not page.analytics_enabled


def start(tab, job):
    """The first click may come before the page has restored what it had, which would undo it."""
    expect(tab.locator("#answer p").first).to_be_visible()
    tab.locator(f"#job input[value={job}]").check()
    expect(tab.locator("#go")).to_have_text(JOBS[job].button.en)


def submit(tab, story, typed, job="choose"):
    start(tab, job)
    tab.locator("#story textarea").fill(story)
    if JOBS[job].box:
        tab.locator(f"#box-{job} textarea").fill(typed)
    tab.locator("#go").click()


def choose(tab, example):
    tab.get_by_role("button", name=example.title).click()
    expect(tab.locator("#story textarea")).to_have_value(example.story)


def send(tab, path, button="#upload"):
    with tab.expect_file_chooser() as chooser:
        tab.locator(button).click()
    chooser.value.set_files(path)


def submit_file(tab, path):
    send(tab, path)
    expect(tab.locator("#chosen textarea, #chosen input")).to_have_value(path.name)
    tab.locator("#go").click()


def download(tab, label, folder):
    with tab.expect_download() as started:
        tab.get_by_role("link", name=label).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def expect_ranking(tab, ranking):
    expect(tab.locator("#answer .candidate")).to_have_text([item["candidate"] for item in ranking])
    expect(tab.locator("#answer .score")).to_have_text([f"{item['score']:.0%}" for item in ranking])
    bar, track = (tab.locator(f"#answer .{part}").first.bounding_box()["width"] for part in ("bar", "track"))
    assert bar / track == pytest.approx(ranking[0]["score"], abs=0.01)


def expect_no_answer(tab):
    expect(tab.locator("#answer")).to_contain_text("The answer appears here")


def expect_waiting(tab, service, count):
    deadline = time.monotonic() + 120
    while len(service.turns.waiting) != count:
        assert time.monotonic() < deadline
        tab.wait_for_timeout(20)


def test_an_example_needs_one_press_and_the_page_speaks_one_language(tab, pipe):
    expect_no_answer(tab)
    choose(tab, examples_in("en")[0])
    tab.locator("#go").click()
    expect(tab.locator("#answer .candidate")).to_have_text(["Steady <b>effort</b> wins 0.", "Pride is costly."])
    assert not HAN_CHARACTER.search(tab.locator("body").inner_text().replace("中文", ""))
    start(tab, "choose")
    tab.get_by_label("中文").check()
    choose(tab, example := examples_in("zh")[-1])
    tab.locator("#go").click()
    expect_ranking(tab, pipe({"story": example.story, "candidates": example.candidates}))
    assert set(re.findall("[A-Za-z]+", tab.locator("body").inner_text())) == {"English", "Word", "MB", "tiny", "model"}
    tab.get_by_label("English").check()
    expect_no_answer(tab)


def test_typed_text_stays_text_and_an_edit_takes_the_answer_away(tab, pipe):
    candidates = ["<svg onload=alert(1)> the fox", "${1 + 1} {{value}} **wolf** $x$", "<script>a</script> 狼"]
    story = 'A fox <script> "said" \\ &amp;\n@children 🦊 '
    ranking = pipe({"story": story, "candidates": candidates})
    submit(tab, story, "\n\n".join(candidates))
    expect_ranking(tab, ranking)
    expect(tab.locator("#help")).to_contain_text("tiny <model>")
    tab.locator("#box-choose textarea").press("x")
    expect_no_answer(tab)


def test_an_edit_gives_up_a_waiting_answer(tab, pipe, service, model_held):
    ranking = pipe({"story": "A fox ran.", "candidates": ["Run.", "Hide."]})
    with model_held():
        submit(tab, STORY, LINES)
        expect_waiting(tab, service, 1)
        tab.locator("#story textarea").fill("A fox ran.")
        expect_no_answer(tab)
        expect_waiting(tab, service, 0)
        submit(tab, "A fox ran.", "Run.\nHide.")
        expect(tab.locator("#answer")).to_contain_text("Working")
        tab.evaluate(f"({browser.ON_REPLY})('1-2-3-4 <p>An earlier answer</p>')")
        assert "Working" in tab.evaluate("storal.html")
    expect_ranking(tab, ranking)


def test_themes_come_from_a_file_and_a_quiz_is_downloaded(tab, tmp_path):
    (tmp_path / "themes.txt").write_text("sleep\nKeep going.\n")
    start(tab, "tag")
    send(tab, tmp_path / "themes.txt", "#upload-list")
    expect(tab.locator("#box-tag textarea")).to_have_value("sleep\nKeep going.")
    tab.locator("#go").click()
    expect(tab.locator("#answer .score")).to_have_count(2)
    submit(tab, STORY, "Steady work wins.", "quiz")
    expect(tab.locator("#answer .chosen")).to_contain_text("Steady work wins.")
    assert "=Steady work wins." in download(tab, "Moodle", tmp_path).read_text()


def test_the_sample_sheet_comes_back_with_its_results(tab, pipe, tmp_path):
    example = examples_in("en")[0]
    best = pipe({"story": example.story, "candidates": example.candidates})[0]
    start(tab, "choose")
    submit_file(tab, download(tab, "sample sheet", tmp_path).rename(tmp_path / "故事 #1.xlsx"))
    results = download(tab, "Download the results", tmp_path)
    assert re.fullmatch("故事 #?1-results.xlsx", results.name)
    assert list(openpyxl.load_workbook(results).active.values)[1][:2] == (best["candidate"], best["index"] + 1)
    tab.locator("#remove").click()
    expect_no_answer(tab)
    (tmp_path / "large.txt").write_bytes(b"a" * 22_000_000)
    send(tab, tmp_path / "large.txt")
    expect(tab.locator("#answer [role=alert]")).to_contain_text("5 MB at most")


def test_removing_a_file_drops_its_rows_and_the_next_file_is_answered(tab, service, files, model_held, tmp_path):
    (tmp_path / "first.txt").write_text(f"{STORY}\n" * 3)
    (tmp_path / "second.txt").write_text(f"{STORY}\n" * 2)
    with model_held():
        submit_file(tab, tmp_path / "first.txt")
        expect(tab.locator("#answer .progress")).to_have_text("0 of 3 stories done.")
        tab.locator("#remove").click()
        expect_waiting(tab, service, 0)
        submit_file(tab, tmp_path / "second.txt")
    expect(tab.locator("#answer")).to_contain_text("second.txt: 2 of 2")
    assert not list(files.served.glob("*/first-results*"))
    tab.locator("#remove").click()


def test_a_token_is_given_once_and_a_closed_tab_gives_up_its_place(tab, pipe, files, tmp_path):
    from hf_storal.serving.launching import running

    service, token = Service(pipe, open_writer=scripted_writer), "a+b&c=d"
    (tmp_path / "tales.jsonl").write_text(f'{{"story": "{STORY}"}}')
    new_tab = tab.context.browser.new_page
    with running(service, "tiny", files, "127.0.0.1", None, token) as page, new_tab(locale="zh-CN") as other:
        other.set_default_timeout(120_000)
        other.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
        other.goto(page.local_url)
        other.get_by_label("口令").fill("guess")
        other.keyboard.press("Enter")
        expect(other.get_by_role("alert")).to_contain_text("口令不正确")
        other.get_by_label("口令").fill(token)
        other.keyboard.press("Enter")
        expect(other.locator("#go")).to_have_text(JOBS["write"].button.zh)
        assert other.url == page.local_url
        submit_file(other, tmp_path / "tales.jsonl")
        assert STORY in download(other, ".jsonl", tmp_path).read_text()
        service.turns.waiting.append("someone ahead")
        other.locator("#go").click()
        expect_waiting(tab, service, 2)
        other.close()
        expect_waiting(tab, service, 1)


def test_on_a_phone_what_changes_is_on_the_screen(tab):
    tab.set_viewport_size(PHONE)
    start(tab, "choose")
    choose(tab, examples_in("en")[1])
    expect(tab.locator("#story textarea")).to_be_in_viewport(ratio=0.5)
    tab.locator("#go").click()
    for at in (0, 3):
        expect(tab.locator("#answer li").nth(at)).to_be_in_viewport(ratio=0.99)
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def lightness(locator):
    colour = locator.evaluate("element => getComputedStyle(element).backgroundColor")
    return sum(map(float, re.findall(r"[\d.]+", colour)[:3]))


def expect_the_winner_to_stand_out(tab, is_dark):
    submit(tab, STORY, LINES)
    bars = tab.locator("#answer .bar")
    expect(bars).to_have_count(3)
    winner, loser, track = map(lightness, (bars.first, bars.last, tab.locator("#answer .track").first))
    assert winner > loser > track if is_dark else winner < loser < track


def test_a_reload_keeps_the_text_and_the_winner_stands_out_in_either_mode(tab):
    expect_the_winner_to_stand_out(tab, is_dark=False)
    tab.emulate_media(color_scheme="dark")
    tab.reload()
    expect(tab.locator("#story textarea")).to_have_value(STORY)
    expect(tab.locator("#box-choose textarea")).to_have_value(LINES)
    expect_the_winner_to_stand_out(tab, is_dark=True)


def test_a_crash_is_a_message_and_the_next_request_is_answered(tab, service, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(service, "pick", lambda *_: 1 / 0)
        submit(tab, "A fox hid.", LINES)
        expect(tab.locator("#answer [role=alert]")).to_contain_text("did not answer")
    tab.locator("#go").click()
    expect(tab.locator("#answer .bar")).to_have_count(3)


def test_a_server_that_is_gone_is_a_message(tab):
    """Last, since Gradio reloads the page if the server comes back."""
    tab.route("**/*", lambda route: route.abort())
    submit(tab, "A fox ran.", LINES)
    expect(tab.locator("#answer [role=alert]")).to_contain_text("did not answer")
