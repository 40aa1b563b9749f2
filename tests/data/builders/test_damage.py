"""Failed writes and damaged files in built folders."""

import json
import resource
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.building import build_dataset
from hf_storal.data.builders.downloading import download_from_github, downloads_folder
from hf_storal.data.builders.four_five import FourFive
from hf_storal.errors import UserError
from tests.data.builders.rows import contents, load, parquet, write

SAMPLE = SourceArguments(sample=True)


@contextmanager
def small_disk():
    """As `ulimit -f 4`."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_failed_write_names_its_place_and_leaves_everything_as_it_was():
    source = SourceArguments(sample=True, dataset_config_name="pairs")
    build_dataset("storal-en", replace(source, build_seed=1), "earlier")
    # The first round fails in the cache. Its last build fills that, so the second fails in the folder.
    for new, place in [("first", "datasets/storal-en/pairs"), ("second", "{}/pairs/train.parquet")]:
        before = contents(".")
        for folder in ("earlier", new):
            with pytest.raises(UserError, match=f"{place.format(folder)}[^\n]*: could not be written"), small_disk():
                build_dataset("storal-en", source, folder)
            assert contents(".") == before
        build_dataset("storal-en", source, new)


def test_a_failed_write_of_a_download_keeps_no_part_of_it(upstream):
    upstream.files["/a/b/c/big"] = b"x" * 9000
    with pytest.raises(UserError, match="a/b/c/big: could not be written"), small_disk():
        download_from_github("a/b", "c", ["big"], "Advice")
    assert not any(contents(downloads_folder()).values())


def test_a_first_build_that_was_killed_can_be_run_again():
    write("out/.hf-storal.partial/default/train.parquet", "half")
    build_dataset("four-five", SAMPLE, "out")


def changed(**fields):
    def change(content):
        record = json.loads(content)
        record["configs"]["default"] |= fields
        return json.dumps(record)

    return change


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("default/train.parquet", lambda content: content[: len(content) // 2]),
        ("default/train.parquet", lambda content: b""),
        ("default/train.parquet", lambda content: content[:4] + bytes(200) + content[204:]),
        ("default/train.parquet", lambda content: parquet([{"other": 1}])),
        ("provenance.json", lambda content: content[: len(content) // 2]),
        ("provenance.json", lambda content: b"\xff\xfe\x00"),
        ("provenance.json", lambda content: "[]"),
        ("provenance.json", lambda content: "[" * 100_000),
        ("provenance.json", changed(rows={})),
        ("provenance.json", changed(rows=["train"])),
        ("provenance.json", changed(dropped=None)),
    ],
)
def test_a_damaged_file_is_named_in_one_line(file, damage):
    source = replace(SAMPLE, dataset_config_name="default")
    build_dataset("four-five", source, "out")
    write(f"out/{file}", damage(Path("out", file).read_bytes()))
    with pytest.raises(UserError, match=f"^out/{file}: [^\n]*$"):
        load("continual", dataset_name="./out")
    before = contents("out")
    if file.endswith(".parquet"):
        build_dataset("four-five", source, "out")
        load("continual", dataset_name="./out")
    else:  # nothing says which files are ours
        with pytest.raises(UserError, match=file):
            build_dataset("four-five", source, "out")
        assert contents("out") == before


def test_a_rebuild_keeps_tables_that_the_record_does_not_list():
    build_dataset("four-five", SAMPLE, "out")
    own = [write(f"out/{config}/test.parquet", "mine") for config in ("default", "en")]
    build_dataset("four-five", SourceArguments(data_dir=str(write("in/a.txt", "Words."))), "out")
    assert [path.read_text() for path in own] == ["mine"] * 2 and not Path("out/en/train.parquet").exists()


def test_damaged_rows_in_the_cache_are_named():
    builder = FourFive(SAMPLE)
    builder.build()
    (table,) = Path(builder.cache_dir).glob("*.arrow")
    table.unlink()
    write(table, "half")
    with pytest.raises(UserError, match="cached rows are damaged; delete this folder"):
        FourFive(SAMPLE).build()
