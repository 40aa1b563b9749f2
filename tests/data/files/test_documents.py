import json
import os
import re
import sys
import textwrap
import zipfile
from pathlib import Path

import datasets
import docx
import pytest

from hf_storal import UserError, load_pipeline, predict_file, read_choices, read_stories
from hf_storal.data.files import documents
from hf_storal.data.files.reading import read_morals
from tests.data.builders.rows import load, write
from tests.shared_data import SHARED, needs_shared

EN = {
    "The Mole and the Pond": [
        "A mole dug all night to rob a badger of his winter store of nuts and roots.",
        "He broke into the pond instead, and flooded his own home.",
    ],
    "The Proud Goose": [
        "A goose told the whole yard that she could fly to the moon if she chose to.",
        "But when the fox came she could not even reach the fence.",
    ],
    "Two Frogs": [
        "Two frogs quarrelled over a puddle through the hottest week of the year.",
        "Then the sun dried it up, and both went thirsty.",
    ],
}
ZH = {
    "鼹鼠挖洞": ["一只鼹鼠整夜挖洞，想把獾过冬的坚果和草根全都偷走。", "他却挖通了池塘，淹了自己的家。"],
    "骄傲的鹅": ["有一只鹅逢人便说，只要她愿意，就能一直飞到月亮上去。", "可是狐狸来了，她连篱笆也没飞过去。"],
    "两只青蛙": ["两只青蛙为了一个小水坑，在最热的日子里吵了整整七天。", "后来水坑晒干了，谁也没喝上。"],
}
ASKING = dict(zip(["鼹鼠挖洞", "谁能飞到月亮上？", "水坑干了！"], ZH.values(), strict=True))
FIRST = next(iter(EN.values()))
LINES = [" ".join(paragraphs) for paragraphs in EN.values()]
HEADER = """The Project Gutenberg eBook of Yard Fables

This ebook is for the use of anyone anywhere, at no
cost and with almost no restrictions.

*** START OF THE PROJECT GUTENBERG EBOOK YARD FABLES ***

YARD FABLES

By Ann Lee

CONTENTS

The Mole and the Pond .... 1
The Proud Goose .... 2
Two Frogs .... 3


PREFACE

These were told to me by my aunt, who had them from
hers, and I have changed very little in them.


"""
LICENCE = "\n\nTHE END\n\n*** END OF THE PROJECT GUTENBERG EBOOK YARD FABLES ***\n\nTerms of Use\n\nYou may copy it."
PAGE = """<html><head><title>Site</title></head>
<body class="has-sidebar"><div><a href="/">Home</a> | <a href="/a">Us</a>
</div><header><h1>Site</h1><nav>Menu</nav></header>{}<div class="sidebar"><h3>News</h3><p>Sign up now.</p></div>
<footer>Made with care.</footer><p>© 2020 Site</p><script>x = "<p>Hello there.</p>"</script></body></html>"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def laid_out(layout, fables=EN, width=1000):
    return "".join(
        layout.format(title, *(textwrap.fill(text, width) for text in paragraphs))
        for title, paragraphs in fables.items()
    )


def rows_of(fables, moral=()):
    return [{"story": "\n".join([*paragraphs, *moral]), "title": title} for title, paragraphs in fables.items()]


COLLECTIONS = {
    "book.txt": (
        HEADER + laid_out("{}\n\n{}\n\n{}\n\n  Look Before You Leap\n\n\n\n", width=50) + LICENCE,
        rows_of(EN, ["Look Before You Leap"]),
    ),
    "tight.txt": (laid_out("{}\n{}\n{}\n\n", width=50), rows_of(EN)),
    "unwrapped.txt": (laid_out("{}\n{}\n{}\nMoral: Think first\n"), rows_of(EN, ["Moral: Think first"])),
    "doubled.txt": (laid_out("{}\n\n{}\n\n{}\n\n", width=50).replace("\n", "\r\r\n"), rows_of(EN)),
    "chinese.txt": (
        "农场寓言\n作者：李安\n\n" + laid_out("{}\n　　{}\n　　{}\n寓意：三思而行\n\n", ZH),
        rows_of(ZH, ["寓意：三思而行"]),
    ),
    "chinese_wrapped.txt": (laid_out("{}\n\n{}\n\n{}\n\n", ZH, 14), rows_of(ZH)),
    "ruled.txt": (laid_out("{1}\n\n{2}\n\n* * *\n\n"), [{"story": row["story"]} for row in rows_of(EN)]),
    "book.md": (
        "# Yard\n\nFor class.\n\n- [Two Frogs](#a)\n\n" + laid_out("## {}\n\n*{}*\n\n{}\n\n---\n", width=50),
        rows_of(EN),
    ),
    "parts.md": (laid_out("# {}\n## Part 1\n{}\n## Part 2\n{}\n"), rows_of(EN)),
    "bold.md": (laid_out("**{}**\n{}\n\n{}\n\n**Think first.**\n\n"), rows_of(EN, ["Think first."])),
    "page.html": (PAGE.format(laid_out("<h2><a href='#'>{}</a></h2><p>{}<p>{}", width=50)), rows_of(EN)),
    "old.htm": (laid_out("<b>{}</b><br>{}<br>{}<br><br>", ZH), rows_of(ZH)),
    "asking.txt": (laid_out("{}\n{}\n{}\n", ASKING), rows_of(ASKING)),
    "marked.txt": (laid_out("=== {} ===\n{}\n{}\n\n- 12 -\n\n", width=50), rows_of(EN)),
    "labelled.txt": (laid_out("标题：{}\n{}\n{}\n", ZH), rows_of(ZH)),
    "numbered.md": (laid_out("1. {}\n\n{}[^a]\n\n{}\n\n") + "[^a]: A note.", rows_of(EN)),
    "lessons.md": (laid_out("##{}\n{}\n\n{}\n###生词\n狐狸：动物。\n", ZH), rows_of(ZH)),
    "chapters.md": (laid_out("# {}\n## Chapter 1: Pride\n{}\n## Chapter 2: Fall\n{}\n"), rows_of(EN)),
    "blog.html": (
        "<p class=site-description>Tales for bed.</p>"
        + laid_out(
            "<div id=a-lions-share class='post tag-social'><h2>{}</h2><p><time>3 May</time>"
            "<p>{}<sup><a href=#n>1</a></sup><p>{}<p>上一篇：狼来了</div>"
        ).replace("mole", "<tt>mole</tt>"),
        rows_of(EN),
    ),
    "articles.html": (laid_out("<article><p>{1}<p>{2}</article>"), [{"story": row["story"]} for row in rows_of(EN)]),
    "titles.json": (json.dumps(ZH), rows_of(ZH)),
}


@pytest.mark.parametrize("name", COLLECTIONS)
def test_a_collection_gives_its_stories_and_titles(name):
    text, rows = COLLECTIONS[name]
    assert read_stories(write(name, text)).to_list() == rows


@pytest.mark.parametrize(
    ("style", "is_bold"),
    [("Heading 2", False), ("Subtitle", False), ("List Number", False), (None, True), (None, False)],
)
def test_word_titles_may_be_headings_or_bold_or_plain(style, is_bold):
    document = docx.Document()
    document.add_paragraph("Yard Fables", "Title")
    document.add_paragraph("For the young", "Subtitle")
    document.add_paragraph("These are for class.")
    for title, paragraphs in EN.items():
        document.add_paragraph(style=style).add_run(title).bold = is_bold
        for text in paragraphs:
            document.add_paragraph(text)
    run = document.paragraphs[-1].runs[0].element
    run.addprevious(tracked := docx.oxml.OxmlElement("w:ins"))
    tracked.append(run)
    document.save("a.docx")
    assert read_stories("a.docx").to_list() == rows_of(EN)


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("a.txt", textwrap.fill(" ".join(FIRST), 40), None),
        ("a.txt", "The Mole\n\n{}\n\n{}".format(*FIRST), "The Mole"),
        ("a.md", "---\ntitle: 'Mole: a tale'\ntags: [a]\n---\n{}\n\n{}".format(*FIRST), "Mole: a tale"),
        ("a.md", "---\n# by me\n标题: Mole\n---\n{}\n\n{}".format(*FIRST), "Mole"),
        ("a.md", "+++\ntitle = 'Mole'\n+++\n{}\n\n{}".format(*FIRST), "Mole"),
        ("a.md", "# The Mole\n##\n![](a.png)\n{}\n## Page 2\n{}".format(*FIRST), "The Mole"),
        ("a.md", "# The Mole\n## 1\n{}\n## 2\n{}".format(*FIRST), "The Mole"),
        ("a.html", "<title>Mole</title><article>{} {}</article><div id=comments><article>Good!".format(*FIRST), "Mole"),
    ],
)
def test_one_story_stays_whole(name, text, title):
    (row,) = read_stories(write(name, text))
    assert (row["story"].replace("\n", " "), row.get("title")) == (" ".join(FIRST), title)


@pytest.mark.parametrize(
    "lines",
    [LINES, [*LINES, "None"], [LINES[0], f"={LINES[0]}"], ["so tired today", "Rain again", "went to the shop lol"]],
)
@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_a_text_a_line_stays_so(lines, between):
    assert read_stories(write("a.txt", between.join(lines)))["story"] == lines


@pytest.mark.parametrize(
    ("name", "text", "split", "count"),
    [
        ("a.txt", "\n".join(FIRST), "none", 1),
        ("a.txt", "Mina was ashamed of the old kettle.\nOn Monday, Mina hid the kettle in the shed.", "none", 1),
        ("a.txt", "小敏的奶奶有一把旧水壶。\n小敏把水壶藏进柴房。\n当天晚上，新水壶烧干了。", "none", 1),
        ("a.txt", "苍鹭站在小河旁，\n小鱼游过不肯尝。\n一心只把鳗鱼等，\n饿着肚子到天亮。", "none", 1),
        ("a.txt", "".join(f"{line}\nMoral: Think first.\n" for line in LINES), "line", 6),
        ("a.md", "\n".join(LINES), "line", 3),
        ("a.txt", laid_out("{1}\n{2}\n\n"), "paragraph", 3),
        ("a.txt", laid_out("{1} {2}\n\n", width=50), "paragraph", 3),
        ("a.txt", "Export\n" + "\n".join(LINES), "line", 4),
        ("a.md", "\n\n".join(LINES), "paragraph", 3),
        ("a.md", laid_out("## {}\n{}\n").replace("##", "#", 1), "heading", 3),
    ],
)
def test_an_unclear_layout_needs_a_split(name, text, split, count):
    with pytest.raises(UserError, match=f"{name}: .*--split"):
        read_stories(write(name, text))
    assert len(read_stories(name, split)) == count


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", f"{LINES[0]}\n\n1. Who dug?\n*A) A mole\n B) A badger", "question sheet"),
        ("a.txt", "鼹鼠淹了自己的家。\n1、谁在挖洞（  ）\nA、鼹鼠  B、獾", "question sheet"),
        ("a.md", f"# Mole\n{LINES[0]}\n\n1. Who dug?\n2. Why did he?", "question sheet"),
        ("a.txt", f"{LINES[0]}\n1. Who dug? (a) A mole (b) A badger", "question sheet"),
        ("a.txt", f"{LINES[0]}\nWho dug?\n1) A mole\n2) A badger", "question sheet"),
        ("a.txt", "鼹鼠淹了自己的家。\n挖洞的是（ ）\n①鼹鼠\n②獾", "question sheet"),
        ("a.txt", f"Mole\n\n{LINES[0]}\n\nQuestions\nWho dug the hole?", "question sheet"),
        ("a.md", f"{LINES[0]}\n\n{'>' * 25} Deep.", "nested too deeply"),
        ("a.md", f"|title|story|\n|-|-|\n|Mole|{LINES[0]}|", "in a table"),
        ("a.md", "---\ntitle: [\n---\nA mole dug.", "broken front matter"),
        ("a.md", "# Only a Title", "empty"),
        ("a.html", "<div>" * 3000, "broken HTML|empty"),
        ("a.docx", "A mole dug.", "not a readable .docx"),
        ("a.json", '{"title": "Mole", "body": "A mole dug."}', "no 'story' column"),
        ("a.md", "A mole dug.\n" * 900_000, "limit is 10 MB"),
    ],
    ids=lambda value: value[:16],
)
def test_what_is_not_stories_is_refused(name, text, cause):
    with pytest.raises(UserError, match=f"{name}.*({cause})"):
        read_stories(write(name, text))


@pytest.mark.parametrize("line", ["Silence", "Told by Ann to wait, he dug on.", "A: Who is it?\nB: Only me."])
def test_a_line_of_a_story_is_not_lost(line):
    paragraphs = [FIRST[0], *line.split("\n"), FIRST[1]]
    assert read_stories(write("a.md", "\n\n".join(["# Mole", *paragraphs])))["story"] == ["\n".join(paragraphs)]


def test_in_an_untitled_word_file_an_empty_paragraph_ends_a_story(monkeypatch):
    document = docx.Document()
    for text in laid_out("{1}\n{2}\n\n").splitlines():
        document.add_paragraph(text)
    document.save("a.docx")
    assert read_stories("a.docx")["story"] == [row["story"] for row in rows_of(EN)]
    monkeypatch.setattr(documents.word, "MAX_PIECES", 10)
    with pytest.raises(UserError, match="a.docx: too large"):
        read_stories("a.docx")


def test_a_word_file_that_unpacks_too_large_is_refused():
    with zipfile.ZipFile("a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(documents.word.MAX_XML_BYTES + 1))
    with pytest.raises(UserError, match="a.docx: too large"):
        read_stories("a.docx")


@pytest.fixture
def folder():
    write("f/10.txt", textwrap.fill(LINES[1], 40))
    write("f/2.md", f"---\ntitle: Mole\nauthor: Ann\n---\n{LINES[0]}")
    write("f/more/a.HTML", PAGE.format(f"<main><h1>Frogs</h1><p>{LINES[2]}</main>"))
    for name in (".DS_Store", ".git/a.txt", "~$a.docx", "README.md", "cover.png"):
        write(f"f/{name}", "Not a story.")
    return "f"


def test_a_folder_has_a_story_a_file(folder, caplog):
    assert read_stories(folder).to_list() == [
        {"story": LINES[0], "title": "Mole", "file": "2.md"},
        {"story": LINES[1], "title": None, "file": "10.txt"},
        {"story": LINES[2], "title": "Frogs", "file": "more/a.HTML"},
    ]
    assert caplog.messages == ["f: not read, being empty or no documents (1): cover.png"]


def test_a_collection_in_a_folder_is_divided():
    write("f/a.md", laid_out("# {}\n{}\n\n{}\n"))
    write("f/b.md", "# Mole\n## Night\n{}\n## Water\n{}".format(*FIRST))
    assert read_stories("f")["title"] == [*EN, "Mole"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names that are not UTF-8")
def test_a_folder_may_have_links_and_names_in_another_encoding(caplog):
    write(os.fsdecode("f/狐.txt".encode("gbk")), LINES[0])
    Path("f/loop").symlink_to(".")
    assert read_stories("f")["file"] == [r"\xba\xfc.txt"]
    assert caplog.messages == ["f: not read, being empty or no documents (1): loop"]


def test_a_folder_past_the_limit_or_without_stories_is_refused(folder, monkeypatch):
    with pytest.raises(UserError, match="no stories in .*train.csv"):
        read_stories(write("tables/train.csv", "story\nA mole dug.").parent)
    monkeypatch.setattr(documents.folder, "MAX_FILES", 3)
    with pytest.raises(UserError, match="f: more than 3 files"):
        read_stories(folder)


def test_predictions_name_each_file_and_title_and_pass_a_bad_file(folder):
    write("f/3.docx", "damaged")
    outcome = predict_file(load_pipeline("overlap"), folder, "out.csv", keep=["author"], on_error="skip")
    lines = Path("out.csv").read_text("utf-8-sig").splitlines()
    assert [line.split(",")[:3] for line in lines[:3]] == [
        ["file", "title", "author"],
        ["2.md", "Mole", "Ann"],
        ["10.txt", "", ""],
    ]
    assert outcome.skipped == 1 and "3.docx" in outcome.errors[0]


def test_a_corpus_and_a_bank_need_no_split(folder):
    def texts(path):
        return load("continual", train_file=path).splits["train"]["text"][:]

    assert texts(folder) == LINES
    write("f/10.txt", "Changed.")
    assert texts(folder)[1] == "Changed."
    assert texts(write("a.txt", "\n".join(FIRST))) == read_morals("a.txt") == FIRST
    assert read_morals(write("a.md", "# Morals\n- Be kind.\n- Wait.")) == ["Be kind.", "Wait."]


@needs_shared
def test_the_files_that_people_brought():
    cases = SHARED.parent / "cases" / "stories"
    for name, case in json.loads((cases / "expected.json").read_text("utf-8")).items():
        if cause := case.get("refused_naming") or case.get("without_options_refused_naming"):
            with pytest.raises(UserError, match=cause):
                (read_stories if name.endswith(".txt") else read_choices)(cases / name)
        for phrases, story in zip(
            case.get("stories", []), read_stories(cases / name)["story"] if "stories" in case else [], strict=True
        ):
            assert all(text in story for text in phrases) and not any(text in story for text in case["lacks"]), name
        if "choices" in case:
            rows = read_choices(cases / name, **case.get("options", {}))
            assert rows["label"] == [row["label"] for row in case["choices"]], name


@needs_shared
@pytest.mark.parametrize("name", ["storal-en/pairs/test.jsonl", "aesop-zh/pairs/test.jsonl"])
def test_real_stories_are_told_from_the_sentences_of_one(name):
    def is_read(lines):
        try:
            return documents.plain.is_a_text_a_line(lines, "a.txt")
        except UserError:
            return False

    stories = [json.loads(line)["story"] for line in (SHARED / name).read_text("utf-8").splitlines()[:100]]
    assert sum(is_read(stories[start : start + 5]) for start in range(0, 100, 5)) >= 19
    divided = [lines for story in stories[:40] if len(lines := re.split(r"(?<=\.) |(?<=。)(?=\w)", story)) > 2]
    assert sum(map(is_read, divided)) <= len(divided) / 10
