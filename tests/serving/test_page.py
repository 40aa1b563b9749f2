import re
import shutil
import socket
import sys
from urllib.parse import urlsplit

import pytest

import hf_storal
from hf_storal.cli import main
from hf_storal.data.bundled import bundled_morals, sample_pairs

pytest.importorskip("gradio")
playwright = pytest.importorskip("playwright.sync_api")

from hf_storal.serving.page import MAX_CHARACTERS, answer, build_page, launch  # noqa: E402

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
playwright.expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def pipe(tiny_t5):
    return hf_storal.load_pipeline(str(tiny_t5), scoring="likelihood")


@pytest.fixture(scope="module")
def tab(pipe):
    """The served page in Chromium, which may reach loopback only and must not try anything else."""
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    outside = []

    def block(route):
        outside.append(route.request.url)
        route.abort()

    page = build_page(pipe, "tiny <model>")
    address = launch(page, "127.0.0.1", None)
    try:
        with playwright.sync_playwright() as driver:
            tab = driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS).new_page()
            tab.route(lambda url: urlsplit(url).hostname != "127.0.0.1", block)
            tab.goto(address)
            yield tab
    finally:
        page.close(verbose=False)
    assert outside == []
    assert not page.analytics_enabled


def submit(tab, story, candidates):
    tab.locator("#story textarea").fill(story)
    tab.locator("#candidates textarea").fill(candidates)
    tab.locator("#rank").click()


def expect_ranking(tab, ranking):
    playwright.expect(tab.locator("#ranking .candidate")).to_have_text([item["candidate"] for item in ranking])
    playwright.expect(tab.locator("#ranking .score")).to_have_text([f"{item['score']:.1%}" for item in ranking])
    bar, track = (tab.locator(f"#ranking .{part}").first.bounding_box()["width"] for part in ("bar", "track"))
    assert bar / track == pytest.approx(ranking[0]["score"], abs=0.01)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_an_example_is_ranked_as_the_pipeline_ranks_it(tab, pipe, language):
    fable = sample_pairs(language)[0]
    tab.get_by_role("button", name=fable["title"]).click()
    playwright.expect(tab.locator("#story textarea")).to_have_value(fable["story"])
    candidates = tab.locator("#candidates textarea").input_value().splitlines()
    assert fable["moral"] in candidates
    tab.locator("#rank").click()
    expect_ranking(tab, pipe({"story": fable["story"], "candidates": candidates}))


@pytest.mark.parametrize("language", ["en", "zh"])
def test_without_candidates_morals_come_from_the_storys_language(tab, pipe, language):
    story = sample_pairs(language)[9]["story"]
    submit(tab, story, " \n")
    expect_ranking(tab, pipe.suggest(story, bundled_morals(language), top_k=5))


def test_typed_text_stays_text(tab, pipe):
    candidates = ["<img src=x onerror=alert(1)> the fox", "${1 + 1} {{value}} **wolf** $x$", "<script>a</script> 狼"]
    submit(tab, "A fox <script>", "\n\n".join(candidates))
    expect_ranking(tab, pipe({"story": "A fox <script>", "candidates": candidates}))
    playwright.expect(tab.locator("#heading")).to_contain_text("tiny <model>")


def test_bad_input_is_a_message_and_keeps_what_was_typed(tab):
    submit(tab, "龟兔赛跑", "只有一条")
    playwright.expect(tab.locator("#ranking [role=alert]")).to_contain_text("至少两条")
    playwright.expect(tab.locator("#story textarea")).to_have_value("龟兔赛跑")


@pytest.mark.parametrize(
    ("story", "candidates", "cause"),
    [
        ("\u3000\n", "a\nb", "Enter a story"),
        ("x" * MAX_CHARACTERS, "a\nb", "over 50,000 characters"),
        ("A fox.", "a\n" * 1000, "1000 candidates, and the limit is"),
    ],
    ids=["no story", "too long", "too many"],
)
def test_limits(pipe, story, candidates, cause):
    assert re.fullmatch(f'<p role="alert">.*{cause}.*</p>', answer(pipe, story, candidates))


@pytest.mark.parametrize("candidates", ["", "Be kind.\nWork hard."])
def test_the_page_says_when_a_story_was_cut(pipe, candidates):
    bank = ["Be kind."]
    assert "only part" in answer(pipe, "The fox ran. " * 1000, candidates, bank)
    assert "only part" not in answer(pipe, "The fox ran.", candidates, bank)


def test_marker_scoring_asks_for_candidates(tiny_t5):
    marker_pipe = hf_storal.load_pipeline(str(tiny_t5), scoring="likelihood")
    marker_pipe.processor.scoring = "marker"
    assert "Enter candidates" in answer(marker_pipe, "A fox.", "")


def test_the_users_bank_replaces_the_bundled_one(pipe):
    shown = re.findall('"candidate">(.*?)<', answer(pipe, "A fox.", "", ["Be kind.", "别贪心。"]))
    assert sorted(shown) == ["Be kind.", "别贪心。"]


def test_missing_gradio_is_one_line(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert main(["app", "any-model"]) == 1
    assert capsys.readouterr().err == "hf-storal: error: the app needs Gradio: pip install 'hf-storal[app]'\n"


def test_an_unusable_port_is_refused_before_the_model_loads(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["app", "any-model", "--port", str(taken.getsockname()[1])]) == 1
    assert "change --host or --port" in capsys.readouterr().err
    assert main(["app", "any-model", "--port", "70000"]) == 1
    assert "from 1 to 65535" in capsys.readouterr().err


def test_command_serves_on_loopback(tiny_t5, monkeypatch, capsys):
    monkeypatch.setattr("gradio.Blocks.block_thread", lambda page: page.close(verbose=False))
    assert main(["app", str(tiny_t5), "--scoring", "likelihood"]) == 0
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\n", capsys.readouterr().out)
