import csv
import json
import re

import pytest

from hf_storal import Picker, Scores, UserError, load_tagger
from hf_storal.inference.engine.causal_tree import CausalTree
from hf_storal.inference.teaching.tagger import is_theme
from tests.chat_server import completion, message_of
from tests.data.table_files import write

STORY = "A hare slept, and lost the race to a tortoise."
TAGS = ["sleep", "Be kind.", "Be wise.", "A hare should not sleep in a race.", "All of the above"]


def scores(items):
    return [item["score"] for item in items]


@pytest.mark.parametrize("scoring", ["likelihood", "embedding"])
def test_a_score_does_not_depend_on_the_other_tags(tiny_gpt2, scoring):
    together = load_tagger(tiny_gpt2, scoring)(STORY, TAGS)
    assert [item["tag"] for item in together] == TAGS and len(set(scores(together))) == len(TAGS)
    alone = [load_tagger(tiny_gpt2, scoring)(STORY, tag)[0] for tag in TAGS[1:3]]
    assert scores(alone) == pytest.approx(scores(together)[1:3], rel=1e-3)


def test_a_story_is_read_in_one_pass_and_the_reference_stories_once(tiny_gpt2, monkeypatch):
    tag, passes, answer = load_tagger(tiny_gpt2, "likelihood"), [], CausalTree.answer
    tag("A fox ran.", TAGS)
    monkeypatch.setattr(CausalTree, "answer", lambda tree, asked: passes.append(asked) or answer(tree, asked))
    tag(STORY, TAGS)
    assert [len({request.context for request in asked}) for asked in passes] == [1]


class Biased(Picker):
    """A text that is in the story gains. So do all texts for a loud story, and "Love" for any."""

    def score(self, questions):
        return [Scores([self.logit(row.story, text) for text in row.candidates]) for row in questions]

    def logit(self, story, text):
        return 8 * (text[:-1].lower() in story) + 20 * story.endswith("!") + 9 * (text == "Love.")


def test_several_apply_or_none_whatever_the_models_leanings():
    stories = ["Of valour and thrift.", "Of nothing much!", "Of love."]
    found = load_tagger(Biased())(stories, ["valour", "Thrift.", "love"])
    assert [[item["applies"] for item in row] for row in found] == [[1, 1, 0], [0, 0, 0], [0, 0, 1]]


def test_a_theme_is_told_from_a_sentence():
    assert all(map(is_theme, ["honesty", "Hard work.", "Humility and Modesty", "诚实守信"]))
    assert not any(map(is_theme, ["The hare slept.", "slow and steady wins the race", "兔子睡着了。"]))


@pytest.mark.parametrize("rivals", [True, False])
def test_a_server_is_asked_yes_or_no_after_the_story(server, rivals):
    def answer(request):
        yes, no = (re.search(rf"(?m)^(\w)\. {word}$", message_of(request))[1] for word in ("Yes", "No"))
        best, other = (yes, no) if "about patience?" in message_of(request) else (no, yes)
        return completion(best, {best: 0.8, other: 0.2} if rivals else None)

    server.answer = answer
    found = load_tagger(server.address)(STORY, ["patience", "greed"])
    assert scores(found) == pytest.approx([0.8, 0.2] if rivals else [1, 0])
    assert all(message_of(request).startswith(f"{STORY}\n\nDoes this") for request in server.requests[-2:])


def test_the_command_gives_each_row_its_tags_in_order(cli, tmp_path):
    stories = write(tmp_path, "a.csv", f'id,story\n7,"{STORY}"\n8,\n9,A fox ran.\n')
    tags = write(tmp_path, "tags.csv", "theme,notes\ncut,\n=tortoise,\nfox,\n")
    flags = ["overlap", stories, "--threshold", 0.3, "--on_error"]
    first, last = map(json.loads, cli("tag", *flags, "skip", "--tags", "fox", "tortoise").splitlines())
    assert [item["tag"] for item in first["tags"]] == ["fox", "tortoise"] and first["cut"] is False
    assert scores(first["tags"])[0] < scores(last["tags"])[0] and last["row"] == 3
    cli("tag", *flags, "keep", "--tags_file", tags, "--keep", "id", "--output", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert list(rows[0]) == ["id", "row", "story", "tags", "cut", "tag: cut", "'=tortoise", "fox", "error"]
    assert [(row["id"], row["error"][:11]) for row in rows] == [("7", ""), ("8", "empty story"), ("9", "")]
    assert float(rows[2]["fox"]) == pytest.approx(scores(last["tags"])[0], abs=1e-3)


def test_a_mistake_is_one_line_before_the_model_loads(cli_error, tmp_path):
    stories = write(tmp_path, "a.txt", STORY)
    assert "--tags" in cli_error("tag", "absent", stories)
    assert "tag 2 has no words" in cli_error("tag", "absent", stories, "--tags", "a", " ")
    assert "from 0 to 1" in cli_error("tag", "absent", stories, "--tags", "a", "--threshold", 50)
    assert "no 'tag' column" in cli_error("tag", "absent", stories, "--tags_file", write(tmp_path, "t.csv", "a,b\n1,2"))
    with pytest.raises(UserError, match="list of one or more"):
        load_tagger("overlap")(STORY, [])
