import random

import pytest

from hf_storal import ModelError, UserError, load_pipeline
from hf_storal.data.files.choices import ChoiceReader
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Place, Record
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.models.lists import list_items
from hf_storal.models.rows import given_rows

ENGLISH = ["Be kind.", "3 heads are better than one.", "Slow work wins.", "A friend in need is a friend indeed."]
CHINESE = ["善待弱小的人。", "一家人要团结。", "做事不能急于求成。", "不要说谎。"]
STORY = "A hare slept, and lost the race."


def by_line(lines):
    return {item.at: item.text for item in list_items(lines)}


def texts_of(lines):
    return [item.text for item in list_items(lines)]


def from_file(lines, **others):
    row = {"story": STORY, "candidates": lines, **others}
    return ChoiceReader(ReadOptions()).read(Record.of(Place("rows", 1), row.items(), ReadOptions()))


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
        *(
            "{a} {}",
            "★{}",
            "☆ {}",
            "（ ）{n}. {}",
            "( ) {a}. {}",
            "___ {n}. {}",
            "（　）{}",
            "{n}. {} （ ）",
            "*{a}) {}",
        ),
        *("<li>{}</li>", "<li>{}", '<LI class="x"><b>{}</b></LI>', "<p>{n}. {}</p>", "{}<br />"),
    ],
)
def test_markers_go(frame, texts):
    signs = zip(texts, "1234", "ABCD", "①②③④", "一二三四", ["i", "ii", "iii", "iv"], strict=True)
    lines = [frame.format(text, n=n, a=a, circled=c, han=h, roman=r) for text, n, a, c, h, r in signs]
    assert by_line(lines) == dict(enumerate(texts))
    assert from_file(lines)["candidates"] == texts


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
    assert texts_of(marked(marks)) == CHINESE


@pytest.mark.parametrize("junk", ["____", "---", "* * *", "=====", "——", "……", "```", "<hr>", "</ul>", "-", "5.", " "])
def test_lines_that_are_no_item_go(junk):
    assert by_line([junk, "1. Be kind.", junk, "2. Work.", "- Wait."]) == {1: "Be kind.", 3: "Work.", 4: "Wait."}


def test_a_pasted_page_loses_its_heading_and_tags():
    lines = ["Morals:", "<ul>", "<li>Give &amp; take.</li>", "<li>", "Wait.", "</li>", "</ul>"]
    assert by_line(lines[1:]) == {1: "Give & take.", 3: "Wait."}
    assert by_line(["Morals:", "1. Give.", "2. Wait."]) == {1: "Give.", 2: "Wait."}


def test_a_repeat_counts_once_at_its_first_place():
    lines = ["1. Be kind.", "2. 别贪心。", "3. be  kind", "2. 别贪心", "Wait."]
    assert by_line(lines) == {0: "Be kind.", 1: "别贪心。", 4: "Wait."}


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
        ["<li> opens an item.", "Use the <br> tag.", "<ul>", "a<b and c>d", "AT&T"],
        ["A liar is not believed.", "I. M. Pei said so.", "B vitamins help.", "Both A and B."],
        ["A. Lincoln", "J. Adams", "B. Franklin", "G. Washington"],
        ["A. A. Milne", "B. B. King", "C. S. Lewis"],
        ["C. Darwin", "D. Hume"],
        ["A Major", "B Minor"],
        ["A 型血", "B 型血的人"],
        ["A 比 B 高。", "B 比 A 高。"],
        ["A组和B组", "C组"],
        ["①和②都对", "③对"],
        ["★ poor", "★★ fair", "★★★ good"],
        ["□ + 3 = 5", "___ is golden.", "()", "[]"],
        ["What is the moral of the story?", "Who wrote it?", "Why did the hare sleep?"],
        ["Who will bell the cat?", "Be kind.", "Work hard."],
        ["哪有不劳而获的道理？", "要诚实。", "要勤劳。"],
        ["Choose the lesser evil.", "Read the story before you judge.", "Be kind."],
        ["1. Wash 2. Dry", "Do nothing"],
        ["Do nothing", "1. Wash 2. Dry"],
        ["Two rules: 1. Give. 2. Wait.", "Be kind."],
        ["Let's eat, Grandma.", "Let's eat Grandma.", "It's late.", "Its late.", "Be kind."],
        ["下雨天留客，天留我不留。", "下雨天，留客天留我不留。", "要诚实。"],
        ["Stop that.", "Stop that!"],
        ["I came, I saw.", "I came; I saw.", "I came: I saw.", "None of these."],
        ["5!", "5", "1.5 kg", "1,5 kg", "15 kg"],
        ["Answer: A", "Answer: B"],
        ["US", "us", "Go on.", "Go on?", "He said:"],
    ],
    ids=lambda lines: lines[0],
)
def test_what_only_looks_like_a_marker_stays(lines):
    assert by_line(lines) == dict(enumerate(lines))
    assert from_file(lines)["candidates"] == lines


@pytest.mark.parametrize(
    "texts",
    [
        ["A liar is not believed.", "I. M. Pei said so.", "Both A and B."],
        ["Take vitamin C. It helps.", "Take plan B. It is safe."],
        ["Rest.", "Take vitamin C. It helps."],
        ["Give.", "Wait.", "Both (A) and (B)", "(A) or (B)"],
        ["Why lie?", "Who will bell the cat?", "What is the moral?"],
        ["5 apples", "6 apples"],
    ],
    ids=lambda texts: texts[-1],
)
@pytest.mark.parametrize("frame", ["{}. ", "({}) ", "{}: "])
def test_only_the_marker_goes(frame, texts):
    lines = marked(map(frame.format, "ABCD"), texts)
    assert texts_of(lines) == texts_of(["Which is best?", *lines]) == texts


@pytest.mark.parametrize(
    "marks", [["", "2. ", "3. "], ["2. ", "1. ", "3. "], ["- ", "* ", "• "], ["", "- ", "- "]], ids="|".join
)
def test_a_question_that_is_an_item_stays(marks):
    texts = ["Why lie?", "Who will bell the cat?", "Be kind."]
    assert texts_of(marked(marks, texts)) == texts


@pytest.mark.parametrize("first", ["The story teaches us to wait.", "这个故事告诉我们要诚实。", "Question everything"])
def test_a_first_item_that_lost_its_marker_stays(first):
    assert (
        texts_of([first, "- Give.", "- Work."])
        == texts_of([first, "A. Give.", "B. Work."])
        == [first, "Give.", "Work."]
    )


ABOUT_THE_STORY = [
    ["What is the moral of the story?"],
    ["3. Which of the following is the lesson? (2 marks)"],
    ["The moral of this fable is ____."],
    ["Choose the best moral."],
    ["1. What did he learn?"],
    ["What can we learn from it?"],
    ["Why did the heron go hungry?"],
    ["苍鹭为什么挨饿？"],
    ["一、选择题", "1．寓意是（　　）"],
    ["问题：兔子错在哪里？"],
    ["**What does the story teach?**"],
    ["The Hare and the Tortoise", "What is the moral?"],
    ["这个故事告诉我们什么道理？"],
    ["（ ）1. 这则寓言的寓意是（　　）。"],
    ["《龟兔赛跑》", "请选出最合适的寓意"],
]
OTHER_HEADINGS = [["Why did he lose?"], ["兔子错在哪里？"], ["Name: ____", "Options:"]]


@pytest.mark.parametrize("above", ABOUT_THE_STORY + OTHER_HEADINGS, ids=" ".join)
def test_the_question_above_the_options_goes(above):
    bare = [[""] * 4] if above in ABOUT_THE_STORY else []
    for marks in (["A. ", "B. ", "C. ", "D. "], ["A ", "B ", "C ", "D "], "①②③④", "★★★★", *bare):
        for texts in (ENGLISH, CHINESE):
            assert by_line([*above, *marked(marks, texts)]) == dict(enumerate(texts, len(above)))


@pytest.mark.parametrize("texts", [ENGLISH, CHINESE], ids=["en", "zh"])
@pytest.mark.parametrize(
    "page",
    [
        "A. {0}    B. {1}|C. {2}\tD. {3}",
        "A. {0} B. {1} C. {2} D. {3}",
        "A．{0}B．{1}|C．{2}D．{3}|答案：B",
        "A {0}  B {1}|C {2}  D {3}",
        "(1) {0} (2) {1}|(3) {2}|(4) {3}",
        "①{0}|②{1} ③{2} ④{3}",
        "（ ）1. {0} （ ）2. {1}|（ ）3. {2} （ ）4. {3}",
        "a {0}  b {1}|c {2}  d {3}",
        "★ {0} ★ {1}|★ {2} ★ {3}",
        "1. Why? （ ） A. {0} B. {1}|C. {2} D. {3}",
        "1. What is the moral?|(1) {0} (2) {1} (3) {2} (4) {3}",
        "Why?\na) {0}\nb) {1}\nc) {2}\nd) {3}",
    ],
)
def test_options_that_share_a_line_come_apart(page, texts):
    assert texts_of(page.format(*texts).split("|")) == texts


def test_options_in_two_columns_keep_their_letters():
    lines = ["Why?", "A. Give.   C. Wait.", "B. Work.   D. Rest."]
    row = from_file(lines, label="B")
    assert row["candidates"][row["label"]] == "Work."
    assert from_file(lines, label="Rest.")["label"] == 3
    with pytest.raises(UserError, match="label '1' is unclear"):
        from_file(lines, label=1)


@pytest.mark.parametrize(
    ("first", "repeat"),
    [
        ("Be kind.", "Be kind!"),
        ("Be kind.", "“Be kind.”"),
        ("Don't lie.", "Don’t lie…"),
        ("Easy come, easy go.", "Easy come; easy go"),
        ("Easy come — easy go.", "Easy come. Easy go."),
        ("满招损，谦受益。", "满招损,谦受益!"),
        ("满招损，谦受益。", "满招损 谦受益"),
        ("不要说谎", "不要说谎！"),
    ],
)
def test_a_repeat_may_differ_in_its_punctuation(first, repeat):
    assert by_line([first, "Wait.", repeat]) == {0: first, 1: "Wait."}


def test_a_file_keeps_a_place_for_each_cell():
    row = from_file(["A. Go.", "---", "B. Stay.", "C. Go."], label=2)
    assert (row["candidates"], row["label"]) == (["Go.", "---", "Stay.", "Go."], 2)


def test_a_file_and_a_pipeline_score_the_same_texts():
    rng = random.Random(0)
    pool = [*ENGLISH, *CHINESE, "Why lie?", "I. M. Pei said so.", "Both A and B.", "Give &amp; take.", "<i>Try</i> it."]
    frames = ["{}", "{s}. {}", "({s}) {}", "{s} {}", "{s}、{}", "（ ）{s}. {}", "- {}", "★{}", "<li>{}</li>", "**{}**"]
    for _ in range(500):
        frame, signs = rng.choice(frames), rng.choice(["ABCDE", "12345", "一二三四五", ["i", "ii", "iii", "iv", "v"]])
        texts = zip(rng.sample(pool, rng.randint(3, 5)), signs, strict=False)
        lines = [(frame if rng.random() < 0.9 else rng.choice(frames)).format(text, s=sign) for text, sign in texts]
        if rng.random() < 0.3:
            lines[:2] = ["  ".join(lines[:2])]
        lines = rng.choice([[], [], rng.choice(ABOUT_THE_STORY + OTHER_HEADINGS)]) + lines
        (row,) = given_rows({"story": STORY, "candidates": lines})
        assert from_file(lines)["candidates"] == row.texts, lines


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


def test_options_that_shared_a_line_are_shown_apart(pipeline):
    ranking = pipeline({"story": STORY, "candidates": ["What is the moral?", "A. Go.  B. Stay.", "C. Wait."]})
    assert sorted((item["candidate"], item["index"]) for item in ranking) == [
        ("A. Go.", 1),
        ("B. Stay.", 1),
        ("C. Wait.", 2),
    ]


def test_a_list_with_nothing_to_spare_is_ranked_or_refused_as_given(pipeline):
    assert [item["score"] for item in pipeline({"story": STORY, "candidates": ["Go."] * 2})] == pytest.approx([0.5] * 2)
    for wrong in ("", None, ["Wait."]):
        with pytest.raises(ModelError, match="empty|list of texts"):
            pipeline({"story": STORY, "candidates": ["1. Go.", "2. Stay.", wrong]})


def test_a_story_gets_the_morals_of_a_bank_that_are_in_its_language():
    def places(stories, bank):
        return [{item["index"] for item in ranking} for ranking in load_pipeline("overlap").suggest(stories, bank)]

    stories = ["The fox ran.", "狐狸跑了。"]
    assert places(stories, ["1. 母鸡害羞。", "2. Be shy.", "3. 狐狸狡猾。", "4. Be sly."]) == [{1, 3}, {0, 2}]
    assert places(stories, ["母鸡害羞。", "42", "狐狸狡猾。"]) == [{0, 1, 2}] * 2
