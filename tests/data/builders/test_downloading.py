from pathlib import Path

import pytest
from huggingface_hub import constants

from hf_storal.data.arguments import DataArguments, SourceArguments
from hf_storal.data.builders.building import build_dataset
from hf_storal.data.builders.downloading import download_from_github, download_from_hub
from hf_storal.data.builders.four_five import classics
from hf_storal.data.builders.storal import StoralEn
from hf_storal.data.loading import load_stage_data
from hf_storal.errors import UserError
from tests.data.builders.rows import load, sizes, storal_release
from tests.hub.server import TOKEN, Handler, Repo

STORAL = "/datasets/Jiann/STORAL/resolve/5762e46"
CPT_TEST = f"{STORAL}/mocpt_data_en/test.json"


@pytest.fixture
def storal_host(upstream, monkeypatch):
    monkeypatch.setattr(StoralEn, "OFFICIAL_SIZES", {"cpt": [6, 2, 2], "pref": [6, 2, 2]})
    upstream.files = {f"{STORAL}/{path}": content for path, content in storal_release().items()}
    return upstream


def cpt():
    return load("choice", dataset_name="storal-en", task="cpt", require_official=True)


def test_storal_is_downloaded_once(storal_host):
    data = cpt()
    assert sizes(data) == {"train": 6, "validation": 2, "test": 2}
    assert data.splits["test"]["label"][:] == [1, 1]
    assert data.provenance.benchmark_id == "Jiann/STORAL"
    text = load("continual", dataset_name="storal-en", require_official=True)
    assert (sizes(text), text.dropped) == ({"train": 8}, {"held_out_story": 1})
    assert sorted(storal_host.requests) == sorted(storal_host.files)


def test_a_missing_file_says_what_to_fetch_and_nothing_is_rebuilt_instead(storal_host):
    del storal_host.files[CPT_TEST]
    with pytest.raises(UserError, match=r"mocpt_data_en/test.json: HTTP Error 404.*Jiann/STORAL.*--data_dir"):
        cpt()


def test_a_cut_off_transfer_is_never_kept(storal_host):
    storal_host.cut_off.add(CPT_TEST)
    with pytest.raises(UserError, match="test.json: the transfer was cut off"):
        cpt()
    storal_host.cut_off.clear()
    assert sizes(cpt())["test"] == 2
    assert storal_host.requests.count(f"{STORAL}/storal_en_unlabel-00000.parquet") == 1


@pytest.mark.parametrize(
    ("faults", "pauses"), [([429], [31]), ([500, 503, 520], [1, 2, 4]), (["drop"], [1]), (["cut"], [1])]
)
def test_a_passing_fault_is_waited_out(storal_host, waits, faults, pauses):
    paths = ["/a/b/c/first", "/a/b/c/second"]  # the first is fetched alone, and then the others side by side
    storal_host.files |= dict.fromkeys(paths, b"whole")
    storal_host.faults = {path: list(faults) for path in [*paths, CPT_TEST]}
    folder = download_from_github("a/b", "c", ["first", "second"], "Advice")
    assert [(folder / name).read_bytes() for name in ("first", "second")] == [b"whole"] * 2 and waits == 2 * pauses
    folder = download_from_hub("Jiann/STORAL", "5762e46", ["mocpt_data_en/test.json"], "Advice")
    assert (folder / "mocpt_data_en/test.json").read_bytes() == storal_host.files[CPT_TEST]
    assert len(storal_host.requests) == 3 * (1 + len(faults))


def test_a_lasting_fault_is_one_line_and_finished_files_are_kept(storal_host):
    storal_host.faults[CPT_TEST] = [429] * 99
    with pytest.raises(UserError, match="^[^\n]*test.json: HTTP Error 429.*try again later[^\n]*$"):
        cpt()
    storal_host.faults.clear()
    cpt()
    assert {storal_host.requests.count(path) for path in storal_host.files if path != CPT_TEST} == {1}


@pytest.mark.parametrize("download", [download_from_github, download_from_hub])
def test_a_host_out_of_reach_is_not_waited_for(upstream, waits, download):
    upstream.shutdown()
    upstream.server_close()
    with pytest.raises(UserError, match="cannot download.*Do this"):
        download("a/b", "c", ["d", "e"], "Do this")
    assert waits == []


@pytest.mark.parametrize(("given", "sent"), [(None, TOKEN), ("hf_given", "hf_given")])
def test_the_hub_gets_the_token(storal_host, given, sent):
    load_stage_data(DataArguments(dataset_name="storal-en"), "continual", token=given)
    assert set(storal_host.tokens) == {f"Bearer {sent}"}


def test_the_token_does_not_follow_a_redirect_to_another_host(storal_host, hub, monkeypatch):
    hub.datasets["cdn/files"], seen, send = Repo(files={"f": storal_host.files[CPT_TEST]}), [], Handler.download

    def download(handler, path):
        seen.append(handler.headers["Authorization"])
        send(handler, path)

    monkeypatch.setattr(Handler, "download", download)
    storal_host.faults[CPT_TEST] = [f"{hub.url}/datasets/cdn/files/resolve/main/f"]
    assert sizes(cpt())["test"] == 2 and seen == [None]


def test_a_malformed_token_is_never_shown_and_a_rejected_one_is_done_without(storal_host):
    with pytest.raises(UserError, match="^the Hub token holds") as refusal:
        build_dataset("storal-en", SourceArguments(), "out", token="hf_sec\nret")
    assert "hf_sec" not in str(refusal.value)
    storal_host.faults[CPT_TEST] = [401]
    assert sizes(cpt())["test"] == 2 and storal_host.tokens.count(None) == 1


def test_a_download_of_other_sizes_is_not_official_and_says_so_each_time(storal_host, caplog):
    storal_host.files[CPT_TEST] = storal_host.files[CPT_TEST].splitlines()[0]
    for _ in range(2):
        caplog.clear()
        provenance = load("choice", dataset_name="storal-en", task="cpt").provenance
        assert (provenance.origin, provenance.benchmark_id) == ("rebuilt", None)
        assert "test has 1 rows, not 2. To download it again" in caplog.text
    build_dataset("storal-en", SourceArguments(), "out")
    assert "Differs from the published data: test has 1 rows" in Path("out/README.md").read_text()
    assert load("choice", dataset_name="./out", task="pref").provenance.origin == "official"


def test_offline_mode_makes_no_request(storal_host, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(UserError, match="HF_HUB_OFFLINE.*--data_dir"):
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        cpt()
    assert storal_host.requests == []


def test_four_five_stops_at_the_first_failure(upstream):
    with pytest.raises(UserError, match=r"404.*Classical-Modern at commit 4e746ea\w+ .*website at commit f8c57c9"):
        load("continual", dataset_name="four-five")
    assert len(upstream.requests) == 1


def test_four_five_is_downloaded_from_both_repositories(upstream, caplog, monkeypatch):
    prose, verse = classics.upstream_paths()
    assert (len(prose), len(verse)) == (853, 305 + 64) and set(prose) > classics.REPEATS
    prose, verse = [*prose[:9], *classics.REPEATS], verse[300:310]
    monkeypatch.setattr(classics, "upstream_paths", lambda: (prose, verse))
    for path in prose:
        upstream.files[f"/{'/'.join(classics.PROSE_REPO)}/{path}"] = "他说： 学习\n很好。 \n".encode()
    for path in verse:
        block = "'gua' => '卦辞。', 'tuan' => ['彖辞。']" if "zhouyi" in path else "'一句诗。',"
        upstream.files[f"/{'/'.join(classics.VERSE_REPO)}/{path}"] = f"'vernacular' => [{block}]".encode()
    data = load("continual", dataset_name="four-five")
    assert data.provenance.origin == "rebuilt" and "诗经 has 5 chapters, not 305" in caplog.text
    assert set(upstream.tokens) == {None}
    assert sizes(data) == {"train": 9 + 10}
    assert set(data.splits["train"]["text"][:]) == {"他说：学习很好。", "一句诗。", "卦辞。"}


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("atomic-zh-linearized", "ATOMIC_Chinese.tsv"),
        ("atomic-en-linearized", "train.tsv"),
        ("story-cloze", "rocstories"),
    ],
)
def test_manual_downloads_say_what_to_fetch(name, advice, upstream):
    with pytest.raises(UserError, match=f"{advice}.*--data_dir"):
        load("continual", dataset_name=name)
    assert upstream.requests == []
