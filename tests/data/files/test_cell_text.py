"""Markup and letters go; text that only looks like them stays."""

import pytest

from tests.data.table_files import convert_rows


def read(story="s", candidates=("a", "b"), **others):
    return convert_rows([{"story": story, "candidates": candidates, **others}], "rows").dataset[0]


@pytest.mark.parametrize(
    ("story", "text"),
    [
        ("<p>A fox.</p>\n<p>A&nbsp;<b>cr</b>ow &amp; a < b.</p>", "A fox.\nA crow & a < b."),
        ('<DIV class="tale" hidden>A fox.<br/>AT&T <extra_id_1></DIV>', "A fox.\nAT&T <extra_id_1>"),
        ("A fox.<br>A crow.", "A fox.\nA crow."),
        ("A <em>sly</em> fox.", "A sly fox."),
        ("<style>p {}</style><!-- x --><p>&lt;p&gt; 狐狸<script>a<b</script>", "<p> 狐狸"),
        ("The fox&#39;s &quot;grapes&quot;", 'The fox\'s "grapes"'),
        (["<p>A fox.</p>", "", "A crow."], "A fox.\nA crow."),
        ('["A fox.", "A crow."]', "A fox.\nA crow."),
    ],
)
def test_a_story_loses_its_markup(story, text):
    assert read(story)["story"] == text


@pytest.mark.parametrize(
    "story",
    [
        "a < b, and  b > c",
        "If a<b and c>d, then a<b>c.",
        "<extra_id_1> </s> <mask> <Aesop>",
        "AT&T, R&D; x?a=1&copy=2",
        "Use the <br> tag, or wrap it in <b> and </b> tags.",
        "[Aside] A fox. [Exit]",
        "['Tis a fox,' she said ... 'run']",
        "[...] a fox [...]",
        '["Run" ... she said] and left [sic]',
        "[1, 2]",
        "{a fox}",
    ],
)
def test_a_story_that_only_looks_marked_up_stays(story):
    assert read(story)["story"] == story


@pytest.mark.parametrize(
    "style", ["({}){}", "({}) {}", "{}) {}", "{}. {}", "{}.{}", "{}: {}", "{}、{}", "（{}）{}", "[{}] {}"]
)
@pytest.mark.parametrize("signs", ["AB", "ab", "ＡＢ", "12"])
def test_a_sequence_of_letters_is_removed(style, signs):
    written = [style.format(sign, text) for sign, text in zip(signs, ["Run.", "Wait."], strict=True)]
    for label in ("B", "Wait.", written[1], 1):
        assert read(candidates=written, label=label) == {"story": "s", "candidates": ["Run.", "Wait."], "label": 1}


@pytest.mark.parametrize("bullet", ["- ", "* ", "•", "\uf0b7\t"])
def test_a_bullet_on_every_candidate_is_removed(bullet):
    written = [f"{bullet}Run.", f"{bullet}Wait."]
    for label in ("Wait.", written[1], 1):
        assert read(candidates=written, label=label) == {"story": "s", "candidates": ["Run.", "Wait."], "label": 1}


@pytest.mark.parametrize(
    "candidates",
    [
        ["- 5 degrees", "- 3 degrees"],
        ["- Run.", "+ Run."],
        ["- Run.", "Wait."],
        ["A. Lincoln said so.", "Nobody did."],
        ["A. Lincoln", "C. Darwin"],
        ["(A) Run.", "B. Franklin"],
        ["(A)", "(B)"],
        ["A fox", "B flat"],
        ["A.D. 100", "B.C. 100"],
        ["A-list", "B-list"],
        ["1.5 miles", "2.5 miles"],
        ["1:30", "2:30"],
        ["<b>x</b>", "<i>x</i>"],
    ],
)
def test_candidates_that_only_look_lettered_stay(candidates):
    assert read(candidates=candidates)["candidates"] == candidates


def test_a_letter_means_the_candidate_that_carried_it():
    assert read(candidates=["A. B", "B. A"], label="B")["label"] == 1
    assert read(candidates=["(B) Run.", "(A) Wait.", "Hide."], label="A")["label"] == 1


@pytest.mark.parametrize(
    ("cell", "candidates"),
    [
        ("['a ... b' \"it's\"\n 'c\\n\\'d\"']", ["a ... b", "it's", "c\n'd\""]),
        ("['...' 'array(x)']", ["...", "array(x)"]),
        ("[np.str_('a'), np.str_('b'), None]", ["a", "b"]),
        ("[ 1 -2 30]", ["1", "-2", "30"]),
    ],
)
def test_lists_as_numpy_prints_them(cell, candidates):
    assert read(candidates=cell)["candidates"] == candidates
