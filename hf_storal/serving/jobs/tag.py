"""Say which themes or lessons a story teaches."""

from collections.abc import Callable
from typing import Any

from hf_storal.data.files.row_reader import InputRow
from hf_storal.data.files.table import Table
from hf_storal.data.files.writers import Percentage
from hf_storal.inference.file_job import FileJob, Row
from hf_storal.inference.teaching.tag_job import TagJob, applying
from hf_storal.inference.teaching.tagger import BACKGROUND
from hf_storal.models.lists import bare_texts
from hf_storal.models.texts import language_of
from hf_storal.serving.examples import Example
from hf_storal.serving.jobs.job import Box, Job
from hf_storal.serving.markup import CUT, alerts, entry, listing
from hf_storal.serving.service import check_tags
from hf_storal.serving.sheets import Cells
from hf_storal.serving.words import Words

EXAMPLE_THEMES = 6
CAPTION = Words("How likely it is that the story teaches each one.", "故事讲到每一项的可能性。")
NONE_APPLY = Words("The story seems to teach none of these.", "这个故事似乎都没有讲到这些。")
APPLIES, HEADING = Words("✓ yes", "✓ 符合"), Words("It teaches", "符合的主题")
LIST_MARK, NONE = Words("; ", "；"), Words("none of these", "都不符合")


class Tag(Job):
    title = Words("Check themes", "查主题")
    about = Words(
        "Says which of your themes or lessons the story teaches, or whether a pupil's sentence gets its moral.",
        "判断故事讲到了哪些主题或道理，也可以检查学生写的一句话是否抓住了寓意。",
    )
    button = Words("Check them", "逐项检查")
    box = Box(
        Words("Themes or sentences", "主题或句子"),
        Words(
            "One a line: a word such as “honesty”, or a whole sentence. Leave it empty for common themes.",
            "每行一项：可以是“诚实”这样的词，也可以是一句话。留空则检查常见主题。",
        ),
    )

    @staticmethod
    def example_text(example: Example) -> str:
        return "\n".join(BACKGROUND[language_of(example.story)][:EXAMPLE_THEMES])

    @property
    def tags(self) -> list[str]:
        worded = [line for line in self.lines if any(map(str.isalnum, line))]
        check_tags(worded)
        return list(dict.fromkeys(bare_texts(worded) if worded else BACKGROUND[self.language]))

    def for_story(self, story: str) -> str:
        items = self.service.tag(story, self.tags)
        is_vote = all(item["score"] in (0, 1) for item in items)  # of a server that gives no confidence
        entries = (
            entry(item["tag"], item["applies"], self.say(APPLIES) * item["applies"], None if is_vote else item["score"])
            for item in sorted(items, key=lambda item: -item["score"])
        )
        notices = alerts(self.language, {CUT: items[0]["cut"], NONE_APPLY: not applying(items)})
        return notices + listing(self.say(CAPTION), entries)

    def for_file(self, table: Table, keep: list[str]) -> tuple[FileJob, Callable[[], Any]]:
        return TagJob(table, None, self.tags, keep=keep, on_error="keep"), lambda: self.service.tagger

    def cells(self, row: InputRow, answer: Row) -> Cells:
        taught = self.say(LIST_MARK).join(applying(answer["tags"])) or self.say(NONE)
        return Cells(
            {self.say(HEADING): taught}, [], {item["tag"]: Percentage(item["score"]) for item in answer["tags"]}
        )
