import json
from pathlib import Path

import pytest

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders import published
from hf_storal.data.builders.building import build_dataset
from hf_storal.data.builders.four_five import FourFive, classics
from hf_storal.data.builders.four_five.classics import read_php_translation
from hf_storal.errors import UserError
from hf_storal.hub.datasets import push_dataset
from tests.data.builders.rows import load, write
from tests.shared_data import SHARED, needs_shared

POEM = """<?php
return [
    'content' => ['原文'],
    'vernacular' => [
        '鸟儿[在]叫。',
        // '不要这句',
        '她说\\'好\\'。',
        '译文二',
        '鸟在唱歌。',
    ],
    'notes' => ['broken ' string'],
];"""


def build(data_dir):
    return FourFive(SourceArguments(data_dir=str(data_dir))).build()


def test_part_of_upstream_is_joined_into_chapters_and_is_not_official():
    write("clones/Classical-Modern/双语数据/礼记/学记/target.txt", "第一句。\n他说： 第二句。 \n")
    write("clones/Classical-Modern/双语数据/礼记/学记/source.txt", "文言。")
    write("clones/Classical-Modern/双语数据/礼记/大学/target.txt", "重复。")
    write("clones/website/migrations/books/shijing/15.php", POEM)
    corpus = build("clones")
    assert corpus.splits["train"].to_list() == [
        {"book": "礼记", "chapter": "学记", "text": "第一句。他说：第二句。"},
        {"book": "诗经", "chapter": "15", "text": "鸟儿[在]叫。她说'好'。\n鸟在唱歌。"},
    ]
    assert (corpus.provenance.origin, corpus.dropped) == ("rebuilt", {"repeated_chapter": 1})


def php(*blocks):
    """A file with a chapter for each block, which is a list of lines or of (key, lines)."""

    def entries(block):
        for entry in block:
            yield from [f"'{entry}',"] if isinstance(entry, str) else [f"'{entry[0]}' => [", *entries(entry[1]), "],"]

    chapters = [
        "\n".join(
            ["[", "'content' => ['原文'],", "'vernacular' => [", *entries(block), "],", "'notes' => ['坏'了'],", "],"]
        )
        for block in blocks
    ]
    return "\n".join(["<?php", "return [", "'chapters' => [", *chapters, "],", "];"])


def test_every_block_of_a_poem_is_read_and_a_repeated_key_keeps_its_later_value():
    unused = "\n// 'vernacular' => [\n//   '不要。',\n// ],"
    write("site/migrations/books/shijing/02.php", php(["一。"], [], ["二。", "三。"]) + unused)
    hexagram = [("gua", ["卦。"]), ("yao", ["旧。"]), ("xiang", ["象。"]), ("yao", ["初。", "上。"])]
    write("site/migrations/books/zhouyi/27yi.php", php(hexagram))
    assert build("site").splits["train"]["text"][:] == ["一。二。三。", "卦。初。上。"]


@pytest.fixture
def small_corpus(monkeypatch):
    """Makes one poem, in two blocks, the whole published corpus."""
    poem = write("site/migrations/books/shijing/01.php", php(["第一章。"], ["第二章。"]))
    monkeypatch.setattr(published, "CLASSICS_SIZES", {"诗经": (1, 8)})
    monkeypatch.setattr(published, "CLASSICS_DIGEST", published.classics_digest({"text": ["第一章。第二章。"]}))
    return poem


@pytest.mark.parametrize(
    ("lines", "difference"),
    [(["第一章。"], "诗经 has 4 characters, not 8"), (["第一章。第九章。"], "the wording is not")],
)
def test_a_clone_that_differs_is_not_official_and_the_commits_are_named(small_corpus, lines, difference, caplog):
    assert build("site").provenance.origin == "official" and "not the official" not in caplog.text
    write(small_corpus, php(lines))
    assert build("site").provenance.origin == "rebuilt"
    for words in (difference, classics.PROSE_REPO[1], classics.VERSE_REPO[1]):
        assert words in caplog.text


def build_unchecked(data_dir):
    """./four-five as version 0.1.0 recorded it: official, whatever its size."""
    build_dataset("four-five", SourceArguments(data_dir=data_dir), "four-five")
    record = json.loads(Path("four-five/provenance.json").read_text())
    del record["configs"]["default"]["difference"]
    record["configs"]["default"]["provenance"] |= {"origin": "official", "credit": "Translators."}
    write("four-five/provenance.json", json.dumps(record))


def test_a_folder_that_was_built_short_opens_but_its_name_builds_it_again(small_corpus, monkeypatch, caplog):
    write("short/migrations/books/shijing/01.php", php(["第一章。"]))
    build_unchecked("short")
    for flags in ({"dataset_name": "./four-five"}, {"dataset_name": "four-five", "data_dir": "four-five"}):
        caplog.clear()
        data = load("continual", **flags)
        assert (data.splits["train"]["text"][:], data.provenance.origin) == (["第一章。"], "rebuilt")
        assert "4 characters, not 8" in caplog.text and "hf-storal data build four-five" in caplog.text
    with pytest.raises(UserError, match="build the data set again"):
        push_dataset("four-five")
    monkeypatch.setattr(classics, "download", lambda: classics.find_upstream(Path("site")))
    data = load("continual", dataset_name="four-five", require_official=True)
    assert data.splits["train"]["text"][:] == ["第一章。第二章。"]
    build_dataset("four-five", SourceArguments(), "four-five")
    assert load("continual", dataset_name="./four-five").provenance == data.provenance


def test_a_folder_that_was_built_whole_or_knowingly_in_part_is_used(small_corpus, caplog):
    build_unchecked("site")
    assert (
        load("continual", dataset_name="four-five").provenance.origin == "official"
        and "not the official" not in caplog.text
    )
    write(small_corpus, php(["第一章。"]))
    build_dataset("four-five", SourceArguments(data_dir="site"), "four-five")
    assert load("continual", dataset_name="four-five").provenance.origin == "rebuilt"


def write_real_clones(folder):
    """Upstream's PHP files, made from their extracts: 89 poems have a block for each line, and 27yi a key twice."""
    poems, hexagrams = (
        list(map(json.loads, (SHARED / "four-five" / name).read_text(encoding="utf-8").splitlines()))
        for name in classics.EXTRACTS
    )
    divided = [poem["path"] for poem in poems if len(poem["vernacular"]) > 2][:89]
    for poem in poems:
        lines = poem["vernacular"]
        first = 2 if lines[0].startswith("译文") else 1  # a heading stays with its line
        blocks = [lines[:first], *([line] for line in lines[first:])] if poem["path"] in divided else [lines]
        write(folder / "website" / poem["path"], php(*blocks))
    for hexagram in hexagrams:
        repeated = [("yao", ["错放的卦辞。"])] if hexagram["path"].endswith("27yi.php") else []
        write(folder / "website" / hexagram["path"], php([*repeated, *hexagram["parts"].items()]))
    (folder / "Classical-Modern").symlink_to(SHARED / "four-five" / "Classical-Modern")


@needs_shared
def test_php_files_of_upstreams_shape_give_the_whole_corpus():
    write_real_clones(Path("clones"))
    corpus = build("clones")
    assert sum(map(len, corpus.splits["train"]["text"][:])) == 904_362
    assert (corpus.provenance.origin, corpus.provenance.digest) == ("official", "89d4cf2dead23be9")


def test_an_unclosed_php_array_is_an_error():
    with pytest.raises(UserError, match="15.php: no whole 'vernacular' array"):
        read_php_translation(POEM[:70], Path("15.php"))
    for source in ("<?php return [];", POEM + POEM[:70]):
        with pytest.raises(UserError, match="15.php: no whole 'vernacular' array"):
            read_php_translation(source, Path("15.php"))


def test_any_folder_of_text_files_is_the_users_own():
    write("texts/道德经/第一章.txt", "道可以说出来，就不是永恒的道。\r\n\r\n名字也是一样的道理。\r\n".encode("gbk"))
    write("texts/庄子.TXT", "北海有一条大鱼。")
    write("texts/empty.txt", "")
    write("texts/.hidden/skipped.txt", "不读。")
    corpus = build("texts")
    assert corpus.splits["train"].to_list() == [
        {"book": "庄子", "chapter": "庄子", "text": "北海有一条大鱼。"},
        {"book": "道德经", "chapter": "第一章", "text": "道可以说出来，就不是永恒的道。\n名字也是一样的道理。"},
    ]
    assert (corpus.provenance.origin, corpus.dropped) == ("user", {"empty_chapter": 1})
    assert "NiuTrans" not in corpus.provenance.credit


def test_english_exists_only_in_the_sample():
    for config, language in ((None, "zh"), ("en", "en")):
        provenance = load("continual", dataset_name="four-five", sample=True, dataset_config_name=config).provenance
        assert (provenance.origin, provenance.language) == ("sample", language)
    with pytest.raises(UserError, match="only in the sample"):
        load("continual", dataset_name="four-five", dataset_config_name="en")


@needs_shared
def test_the_real_files_give_all_nine_works():
    corpus = build(SHARED / "four-five")
    rows = corpus.splits["train"].to_dict()
    assert set(rows["book"]) == {"大学", "中庸", "论语", "孟子", "诗经", "尚书", "礼记", "周易", "春秋"}
    assert sum(map(len, rows["text"])) == 904_362
    assert not {("礼记", "大学"), ("礼记", "中庸")} & set(zip(rows["book"], rows["chapter"], strict=True))
    assert corpus.provenance.origin == "official"
