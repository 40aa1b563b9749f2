from pathlib import Path

import pytest

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.classics import read_php_translation
from hf_storal.data.builders.four_five import FourFive
from hf_storal.errors import UserError
from tests.data.building.rows import load, write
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


def test_an_unclosed_php_array_is_an_error():
    with pytest.raises(UserError, match="15.php: no whole 'vernacular' array"):
        read_php_translation(POEM[:70], Path("15.php"))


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
