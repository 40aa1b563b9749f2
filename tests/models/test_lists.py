import pytest

from hf_storal import ModelError, load_pipeline
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.models.lists import list_items

ENGLISH = ["Be kind.", "3 heads are better than one.", "Slow work wins.", "A friend in need is a friend indeed."]
CHINESE = ["善待弱小的人。", "一家人要团结。", "做事不能急于求成。", "不要说谎。"]
STORY = "A hare slept, and lost the race."


def marked(marks, texts=CHINESE):
    return [mark + text for mark, text in zip(marks, texts, strict=False)]


@pytest.mark.parametrize("texts", [ENGLISH, CHINESE], ids=["en", "zh"])
@pytest.mark.parametrize(
    "frame",
    [
        *(
            "{n}. {}",
            "{n}) {}",
            "({n}) {}",
            "（{n}）{}",
            "[{n}] {}",
            "{n}、 {}",
            "{n}\t{}",
            "1. {}",
            "{n}\ufe0f\u20e3 {}",
        ),
        *(
            "{a}. {}",
            "({a}) {}",
            "Option {a}) {}",
            "{circled}{}",
            "{circled} {}",
            "{han}、{}",
            "（{han}）{}",
            "{roman}. {}",
        ),
        *("- {}", "* {}", "•{}", "\uf0b7\t{}", "· {}", "> {}", "- [ ] {}", "\ufeff – {}\u3000", "- {n}. **{}**"),
        *("<li>{}</li>", "<li>{}", '<LI class="x"><b>{}</b></LI>', "<p>{n}. {}</p>", "{}<br />"),
    ],
)
def test_markers_go(frame, texts):
    signs = zip(texts, "1234", "ABCD", "①②③④", "一二三四", ["i", "ii", "iii", "iv"], strict=True)
    lines = [frame.format(text, n=n, a=a, circled=c, han=h, roman=r) for text, n, a, c, h, r in signs]
    assert list_items(lines) == dict(enumerate(texts))


@pytest.mark.parametrize(
    "marks",
    [
        ["1.", "2.", "3.", "4."],
        ["１．", "２．", "３．", "４．"],
        ["1 ", "2 ", "3 ", "4 "],
        ["7. ", "3. ", "4. ", "12. "],
        ["1. ", "2. ", "", ""],
        ["1. ", "2) ", "③", "-"],
        ["九、", "十、", "十一、", "十二、"],
    ],
    ids="".join,
)
def test_numbers_need_not_be_tidy(marks):
    assert list(list_items(marked(marks)).values()) == CHINESE


@pytest.mark.parametrize("junk", ["____", "---", "* * *", "=====", "——", "……", "```", "<hr>", "</ul>", "-", "5.", " "])
def test_lines_that_are_no_item_go(junk):
    assert list_items([junk, "1. Be kind.", junk, "2. Work.", "- Wait."]) == {1: "Be kind.", 3: "Work.", 4: "Wait."}


def test_a_pasted_page_loses_its_heading_and_tags():
    lines = ["Morals:", "<ul>", "<li>Give &amp; take.</li>", "<li>", "Wait.", "</li>", "</ul>"]
    assert list_items(lines[1:]) == {1: "Give & take.", 3: "Wait."}
    assert list_items(["Morals:", "1. Give.", "2. Wait."]) == {1: "Give.", 2: "Wait."}


def test_a_repeat_counts_once_at_its_first_place():
    lines = ["1. Be kind.", "2. 别贪心。", "3. be  kind", "2. 别贪心", "Wait."]
    assert list_items(lines) == {0: "Be kind.", 1: "别贪心。", 4: "Wait."}


@pytest.mark.parametrize(
    "lines",
    [
        ["1.5 times as much", "2.5 times as much", "3:30 is late", "1 : 2", "2 - 1"],
        ["1 apple", "2 apples", "3 apples"],
        ["1 个人走了。", "2 个人走了。"],
        ["1914. The war began.", "1915. It went on."],
        ["42. That is the answer.", "Be kind."],
        ["404: not found", "500: broken"],
        ["A. Lincoln was honest.", "I. Newton was not.", "Be kind."],
        ["A.D. 79", "B.C. 44", "C. S. Lewis", "D. H. Lawrence", "e.g. this"],
        ["-5 degrees", "- 3 degrees", "+ 2 degrees", "> 7 days", "-ing", "- x", "+ x"],
        ["*Really* try.", "#1 is best.", "一、二年级都去了。"],
        ["①", "②", "①②", "②③"],
        ["(1) only", "(2) only", "(1) and (2)"],
        ["*", "**", "***"],
        ["+", "-", "*", "none of them"],
        ["1.", "2.", "neither"],
        ["<li> opens an item.", "End a line with <br>", "<ul>", "a<b and c>d", "AT&amp;T"],
        ["US", "us", "Go on.", "Go on?", "He said:"],
    ],
    ids=lambda lines: lines[0],
)
def test_what_only_looks_like_a_marker_stays(lines):
    assert list_items(lines) == dict(enumerate(lines))


@pytest.fixture(scope="module", params=["network", "blend"])
def pipeline(request, tiny_gpt2, tmp_path_factory):
    if request.param == "network":
        return load_pipeline(tiny_gpt2)
    folder = tmp_path_factory.mktemp("blend")
    BlendRecord([Member(str(tiny_gpt2), "embedding", 1.0, True), Member("overlap")], 0.5).save(
        folder / "blend.json", folder
    )
    return load_pipeline(folder)


def test_a_pasted_list_gets_the_clean_ranking_and_keeps_its_own_indices(pipeline):
    pasted = ["____", *marked(["1. ", "2. ", "3. "], ENGLISH), "4. Be kind.", f"5. {ENGLISH[3]}"]
    places = [1, 2, 3, 5]
    for ask in (lambda texts: pipeline({"story": STORY, "candidates": texts}), lambda t: pipeline.suggest(STORY, t)):
        own = [(item, places[item["index"]]) for item in ask(ENGLISH)]
        assert ask(pasted) == [item | {"index": at, "candidate": pasted[at]} for item, at in own]


def test_a_list_with_nothing_to_spare_is_ranked_or_refused_as_given(pipeline):
    assert [item["score"] for item in pipeline({"story": STORY, "candidates": ["Go."] * 2})] == pytest.approx([0.5] * 2)
    for wrong in ("", None, ["Wait."]):
        with pytest.raises(ModelError, match="empty|list of texts"):
            pipeline({"story": STORY, "candidates": ["1. Go.", "2. Stay.", wrong]})
