import pytest
from huggingface_hub import constants

from hf_storal.data.builders import classics_upstream
from hf_storal.errors import UserError
from tests.data.building.rows import load, sizes, storal_release

STORAL = "/datasets/Jiann/STORAL/resolve/5762e46"
CPT_TEST = f"{STORAL}/mocpt_data_en/test.json"


@pytest.fixture
def storal_host(upstream):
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


def test_offline_mode_makes_no_request(storal_host, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(UserError, match="HF_HUB_OFFLINE.*--data_dir"):
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        cpt()
    assert storal_host.requests == []


def test_four_five_stops_at_the_first_failure(upstream):
    with pytest.raises(UserError, match="404.*Clone github.com/NiuTrans/Classical-Modern"):
        load("continual", dataset_name="four-five")
    assert len(upstream.requests) == 1


def test_four_five_is_downloaded_from_both_repositories(upstream):
    prose, verse = classics_upstream.paths()
    assert (len(prose), len(verse)) == (853, 305 + 64)
    for path in prose:
        upstream.files[f"/{'/'.join(classics_upstream.PROSE_REPO)}/{path}"] = "他说： 学习\n很好。 \n".encode()
    for path in verse:
        block = "'gua' => '卦辞。', 'tuan' => ['彖辞。']" if "zhouyi" in path else "'一句诗。',"
        upstream.files[f"/{'/'.join(classics_upstream.VERSE_REPO)}/{path}"] = f"'vernacular' => [{block}]".encode()
    data = load("continual", dataset_name="four-five", require_official=True)
    assert sizes(data) == {"train": 853 - 2 + 305 + 64}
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
