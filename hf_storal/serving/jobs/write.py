"""Write a story's moral."""

from collections.abc import Callable
from typing import Any

from hf_storal.data.files.row_reader import InputRow
from hf_storal.data.files.table import Table
from hf_storal.inference.file_job import FileJob, Row
from hf_storal.inference.writer.job import WritingJob
from hf_storal.serving import refusals
from hf_storal.serving.jobs.choose import Choose, own_moral
from hf_storal.serving.jobs.job import Job
from hf_storal.serving.markup import CUT, alert, alerts, entry, listing, refusal_html
from hf_storal.serving.refusals import Refusal
from hf_storal.serving.sheets import Cells
from hf_storal.serving.words import Words

CAPTION = Words(
    "Written by the model, best first. Check it before you use it.", "由模型撰写，最贴切的在前。使用前请核对。"
)
HEADING = Words("Moral, written by the model", "模型写的寓意")
FROM_LIST = Words(
    "Chosen from a list, as the model can't write this language.", "模型不会写这种语言，寓意选自现成的列表。"
)


class Write(Job):
    title = Words("Write the moral", "写寓意")
    about = Words("Says in one sentence what the story teaches.", "用一句话写出故事讲的道理。")
    button = Words("Write the moral", "写出寓意")

    def for_story(self, story: str) -> str:
        try:
            written = self.service.write(story)
        except Refusal as refusal:
            if refusal.reason is not refusals.CANNOT_WRITE or not self.service.can_suggest:
                raise
            return refusal_html(refusal, self.language) + Choose(self.service, self.files, self.language).for_story(
                story
            )
        if not written:
            return alert(refusals.NOTHING_WRITTEN.say(self.language))
        entries = (entry(item["moral"], at == 0) for at, item in enumerate(written))
        cut = alerts(self.language, {CUT: written[0]["cut"]})
        return cut + listing(self.say(CAPTION), entries) + own_moral(story, self.language)

    def for_file(self, table: Table, keep: list[str]) -> tuple[FileJob, Callable[[], Any]]:
        return WritingJob(table.name, None, "st2mo", {}, table.options, keep, "keep"), self.service.writer

    def cells(self, row: InputRow, answer: Row) -> Cells:
        notes = [self.say(FROM_LIST)] if answer.get("from_bank") else []
        notes += [] if answer["moral"] else [refusals.NOTHING_WRITTEN.say(self.language)]
        return Cells({self.say(HEADING): answer["moral"]}, notes)
