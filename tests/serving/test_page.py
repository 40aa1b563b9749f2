"""The served page, in Chromium."""

import re
import shutil
import time
from urllib.parse import urlsplit

import openpyxl
import pytest

from hf_storal.data.bundled import bundled_morals
from hf_storal.serving.examples import examples
from hf_storal.serving.service import Service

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


def submit(tab, story, candidates, button="#rank"):
    tab.locator("#story textarea").fill(story)
    tab.locator("#candidates textarea").fill(candidates)
    tab.locator(button).click()


def choose(tab, example):
    tab.get_by_role("button", name=example.title).click()
    expect(tab.locator("#story textarea")).to_have_value(example.story)


def expect_ranking(tab, ranking):
    expect(tab.locator("#ranking .candidate")).to_have_text([item["candidate"] for item in ranking])
    expect(tab.locator("#ranking .score")).to_have_text([f"{item['score']:.1%}" for item in ranking])
    bar, track = (tab.locator(f"#ranking .{part}").first.bounding_box()["width"] for part in ("bar", "track"))
    assert bar / track == pytest.approx(ranking[0]["score"], abs=0.01)


def expect_no_answer(tab):
    expect(tab.locator("#ranking")).to_contain_text("The answer appears here")


def test_an_example_is_ranked_and_its_bars_go_with_it(tab, pipe):
    for example in (examples()[0], examples()[-1]):
        choose(tab, example)
        expect_no_answer(tab)
        ranking = pipe({"story": example.story, "candidates": example.candidates})
        tab.locator("#rank").click()
        expect_ranking(tab, ranking)


def test_typed_text_stays_text(tab, pipe):
    candidates = ["<svg onload=alert(1)> the fox", "${1 + 1} {{value}} **wolf** $x$", "<script>a</script> 狼"]
    story = 'A fox <script> "said" \\ &amp;\n@children 🦊 '
    ranking = pipe({"story": story, "candidates": candidates})
    submit(tab, story, "\n\n".join(candidates))
    expect_ranking(tab, ranking)
    expect(tab.locator("#heading")).to_contain_text("tiny <model>")


@pytest.mark.parametrize("box", ["#story", "#candidates"])
def test_an_edit_takes_the_answer_away(tab, box):
    submit(tab, STORY, LINES)
    expect(tab.locator("#ranking .bar")).to_have_count(3)
    tab.locator(f"{box} textarea").press("x")
    expect_no_answer(tab)


def test_a_late_answer_is_never_shown(tab, pipe, model_held):
    ranking = pipe({"story": "A fox ran.", "candidates": ["Run.", "Hide."]})
    with model_held():
        submit(tab, STORY, LINES)
        expect(tab.locator("#ranking")).to_contain_text("Working")
        tab.locator("#story textarea").fill("A fox ran.")
        expect_no_answer(tab)
        tab.evaluate(
            """() => {
                const ranking = document.querySelector("#ranking");
                window.seen = "";
                new MutationObserver(() => window.seen += ranking.textContent)
                    .observe(ranking, {childList: true, subtree: true, characterData: true});
            }"""
        )
        submit(tab, "A fox ran.", "Run.\nHide.")
    expect_ranking(tab, ranking)
    seen = tab.evaluate("window.seen")
    assert "Hide." in seen and "Share." not in seen


def test_a_moral_is_written_or_else_suggested(tab, pipe):
    suggested = pipe.suggest("龟兔赛跑", bundled_morals("zh"))
    submit(tab, STORY, "", "#write")
    expect(tab.locator("#ranking .candidate")).to_have_text(["<b>Moral</b> 1.", "<b>Moral</b> 2."])
    submit(tab, "龟兔赛跑", LINES, "#write")
    expect_ranking(tab, suggested)
    expect(tab.locator("#ranking [role=alert]").first).to_contain_text("can't write in this story's language")


def test_a_file_comes_back_with_its_results(tab, pipe, tmp_path):
    best = pipe.suggest(STORY, bundled_morals("en"))[0]["candidate"]
    (tmp_path / "故事.txt").write_text(f"{STORY}\n={STORY}\n")
    (tmp_path / "tales.docx").write_text(STORY)
    tab.locator("#many > button").click()
    tab.locator("#upload input[type=file]").set_input_files(tmp_path / "故事.txt")
    expect(tab.locator("#status")).to_contain_text("Stories answered: 2")
    with tab.expect_download() as download:
        tab.locator("#results a[download]").click()
    assert download.value.suggested_filename == "故事-results.xlsx"
    download.value.save_as(tmp_path / "results.xlsx")
    header, first, _ = openpyxl.load_workbook(tmp_path / "results.xlsx").active.values
    assert {"story": STORY, "candidate": best}.items() <= dict(zip(header, first, strict=True)).items()
    tab.locator("#upload").get_by_label("Clear").click()
    expect(tab.locator("#results a[download]")).to_be_hidden()
    tab.locator("#upload input[type=file]").set_input_files(tmp_path / "tales.docx")
    expect(tab.locator("#status [role=alert]")).to_contain_text(re.compile("无法使用.*tales.docx: not a readable"))


def expect_waiting(tab, service, count):
    deadline = time.monotonic() + 120
    while len(service.turns.waiting) != count:
        assert time.monotonic() < deadline
        tab.wait_for_timeout(20)


def test_clearing_a_file_drops_its_rows_and_the_next_file_is_answered(tab, service, model_held, tmp_path):
    (tmp_path / "tales.txt").write_text(f"{STORY}\n" * 3)
    upload = tab.locator("#upload")
    upload.get_by_label("Clear").click()
    with model_held():
        for _ in range(2):
            upload.locator("input[type=file]").set_input_files(tmp_path / "tales.txt")
            expect_waiting(tab, service, 1)
            upload.get_by_label("Clear").click()
            expect_waiting(tab, service, 0)
        expect(tab.locator("#status")).to_contain_text("Excel, CSV")
    upload.locator("input[type=file]").set_input_files(tmp_path / "tales.txt")
    expect(tab.locator("#status")).to_contain_text("Stories answered: 3")


def test_a_token_is_given_once_and_a_closed_tab_gives_up_its_place(tab, pipe, files, tmp_path):
    from hf_storal.serving.launching import running

    service, token = Service(pipe), "a+b&c=d"
    (tmp_path / "tales.jsonl").write_text(f'{{"story": "{STORY}"}}')
    with running(service, "tiny", files, "127.0.0.1", None, token) as page, tab.context.browser.new_page() as other:
        other.set_default_timeout(120_000)
        other.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
        other.goto(page.local_url)
        other.get_by_label("Token").fill("guess")
        other.keyboard.press("Enter")
        expect(other.get_by_role("alert")).to_contain_text("口令不正确")
        other.get_by_label("Token").fill(token)
        other.keyboard.press("Enter")
        other.locator("#many > button").click()
        assert other.url == page.local_url
        other.locator("#upload input[type=file]").set_input_files(tmp_path / "tales.jsonl")
        with other.expect_download() as download:
            other.locator("#results a[download]").click()
        assert STORY in download.value.path().read_text()
        service.turns.waiting.append("someone ahead")
        with other.expect_response("**/queue/data?*"):
            submit(other, STORY, LINES, "#write")
        expect_waiting(tab, service, 2)
        other.close()
        expect_waiting(tab, service, 1)


def test_on_a_phone_what_changes_is_on_the_screen(tab):
    tab.set_viewport_size(PHONE)
    choose(tab, examples()[1])
    expect(tab.locator("#story textarea")).to_be_in_viewport(ratio=0.99)
    tab.locator("#rank").click()
    for at in (0, 3):
        expect(tab.locator("#ranking li").nth(at)).to_be_in_viewport(ratio=0.99)
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def lightness(locator):
    colour = locator.evaluate("element => getComputedStyle(element).backgroundColor")
    return sum(map(float, re.findall(r"[\d.]+", colour)[:3]))


def expect_the_winner_to_stand_out(tab, is_dark):
    submit(tab, STORY, LINES)
    bars = tab.locator("#ranking .bar")
    expect(bars).to_have_count(3)
    winner, loser, track = map(lightness, (bars.first, bars.last, tab.locator("#ranking .track").first))
    assert winner > loser > track if is_dark else winner < loser < track


def test_a_reload_keeps_the_text_and_the_winner_stands_out_in_either_mode(tab):
    expect_the_winner_to_stand_out(tab, is_dark=False)
    tab.emulate_media(color_scheme="dark")
    tab.reload()
    expect(tab.locator("#story textarea")).to_have_value(STORY)
    expect(tab.locator("#candidates textarea")).to_have_value(LINES)
    expect_the_winner_to_stand_out(tab, is_dark=True)


def test_a_crash_is_a_message_and_the_next_request_is_answered(tab, service, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(service, "pick", lambda *_: 1 / 0)
        submit(tab, "A fox hid.", LINES)
        expect(tab.locator("#ranking [role=alert]")).to_contain_text("没有响应")
    tab.locator("#rank").click()
    expect(tab.locator("#ranking .bar")).to_have_count(3)


def test_a_server_that_is_gone_is_a_message(tab):
    """Last, since Gradio reloads the page if the server comes back."""
    tab.route("**/*", lambda route: route.abort())
    submit(tab, "A fox ran.", LINES)
    expect(tab.locator("#ranking [role=alert]")).to_contain_text("没有响应")
