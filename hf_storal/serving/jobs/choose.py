"""Choose a story's moral, among the visitor's own or from the server's list."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hf_storal.data.files.reading import story_reader
from hf_storal.data.files.row_reader import InputRow, StoryReader
from hf_storal.data.files.table import Table
from hf_storal.data.files.writers import Percentage
from hf_storal.evaluation.predicting import PredictionJob
from hf_storal.evaluation.predictions import is_right
from hf_storal.inference.file_job import FileJob, Row
from hf_storal.models.lists import list_items
from hf_storal.models.texts import language_of
from hf_storal.serving import refusals
from hf_storal.serving.examples import Example, examples
from hf_storal.serving.jobs.job import Box, Job
from hf_storal.serving.markup import CUT, alerts, entry, listing, paragraph
from hf_storal.serving.numbering import Numbering
from hf_storal.serving.refusals import Refusal
from hf_storal.serving.service import check_bank, check_size
from hf_storal.serving.sheets import Cells
from hf_storal.serving.words import Words

MOST_COMPARED = 26  # as every model can. A longer list is searched, and gives its best few
SUGGESTED_IN_A_SHEET = 3

COMPARED = Words(
    "Best first, with the chance that each is the best of these.", "最贴切的在前；百分比是它最贴切的可能性。"
)
PICKED = Words("The model's choice is first.", "模型选中的排在最前。")
SEARCHED = Words("The closest of {:,} morals, best first.", "从 {:,} 条寓意中选出，最贴切的在前。")
UNSURE = Words(
    "The model is unsure: another may be right, or none of these.", "模型没有把握：也可能是别的，或者都不合适。"
)
MIXED = Words(
    "The story and the morals are not all in one language, so this order may mean little.",
    "故事和寓意的语言不完全相同，排序可能不可靠。",
)
OWN_MORAL = Words("This example's own moral: {}", "本例原有的寓意：{}")
BEST, NUMBER = Words("Model's choice", "模型的选择"), Words("Its number", "所选序号")
AGREES, SURENESS = Words("Same as yours", "与你的答案一致"), Words("How sure", "把握")
NEXT_BEST = Words("Next best {}", "备选 {}")
YES, NO = Words("yes", "是"), Words("no", "否")
MORAL, ANSWER = Words("moral{}", "寓意{}"), Words("answer", "答案")


class Choose(Job):
    title = Words("Choose a moral", "选寓意")
    about = Words("Finds which of a list of morals fits the story best.", "从多条寓意中，找出最贴合故事的一条。")
    button = Words("Find the best fit", "找出最贴切的")
    box = Box(
        Words("Your morals", "你的寓意"),
        Words(
            "One a line, up to 1,000. Leave it empty to use our list.",
            "每行一条，最多 1,000 条。留空则使用自带的列表。",
        ),
    )
    file_hint = Words(
        "Each story may have its own choices, in “moral1”, “moral2” and so on, and your “answer”.",
        "每个故事可以有自己的选项，放在“寓意1”“寓意2”等列，你的答案放在“答案”列。",
    )
    numbering: Numbering | None = None  # of a file that has its own choices

    @staticmethod
    def example_text(example: Example) -> str:
        return "\n".join(example.candidates)

    @staticmethod
    def sample_row(example: Example, language: str) -> Row:
        morals = {MORAL.say(language, at): text for at, text in enumerate(example.candidates, 1)}
        answer = {ANSWER.say(language): example.candidates.index(example.moral) + 1}
        return Job.sample_row(example, language) | morals | answer

    def for_story(self, story: str) -> str:
        check_size(story, self.lines)
        texts = [item.text for item in list_items(self.lines)]
        if not self.lines or (len(texts) > MOST_COMPARED and self.service.can_suggest):
            # Of hundreds, even the best has a small share, which would read as doubt.
            ranking: list[Row] = [item | {"score": None} for item in self.service.suggest(story, texts)]
            caption = self.say(SEARCHED, len(texts or self.service.bank_for(story)))
        else:
            ranking = self.service.pick(story, texts)
            caption = self.say(PICKED if ranking[0]["score"] is None else COMPARED)
        if not ranking:
            raise Refusal(refusals.NOTHING_WRITTEN)
        worded = [item["candidate"] for item in ranking if any(map(str.isalpha, item["candidate"]))]
        is_mixed = len({language_of(text) for text in (story, *worded)}) > 1
        notices = alerts(self.language, {CUT: ranking[0]["cut"], MIXED: is_mixed, UNSURE: ranking[0].get("unsure")})
        entries = (entry(item["candidate"], at == 0, share=item["score"]) for at, item in enumerate(ranking))
        return notices + listing(caption, entries) + own_moral(story, self.language)

    def for_file(self, table: Table, keep: list[str]) -> tuple[FileJob, Callable[[], Any]]:
        if not isinstance(story_reader(table), StoryReader):
            self.numbering = Numbering(table)
            table = Table.open(table.name, replace(table.options, label_base=self.numbering.label_base))
            return PredictionJob(table, keep=keep, on_error="keep"), lambda: self.service.pipe
        if not self.service.can_suggest:
            raise Refusal(refusals.CANNOT_SUGGEST)
        check_bank(self.lines)
        morals = [item.text for item in list_items(self.lines)] or self.service.morals
        return PredictionJob(table, keep=keep, morals=morals, on_error="keep"), lambda: self.service.pipe

    def cells(self, row: InputRow, answer: Row) -> Cells:
        first, notes = {self.say(BEST): answer["candidate"]}, [self.say(UNSURE)] if answer.get("unsure") else []
        if not self.numbering:
            others = enumerate(answer["suggestions"][1:SUGGESTED_IN_A_SHEET], 1)
            return Cells(first, notes, {self.say(NEXT_BEST, at): item["candidate"] for at, item in others})
        if (number := self.numbering.of(answer["prediction"])) is not None:
            first[self.say(NUMBER)] = number
        if "label" in answer:
            first[self.say(AGREES)] = self.say(YES if is_right(answer) else NO)
        if answer["confidence"] is not None:
            first[self.say(SURENESS)] = Percentage(answer["confidence"])
        return Cells(first, notes)


def own_moral(story: str, language: str) -> str:
    """An example's answer is known, so a reader can tell when the model has it wrong."""
    return "".join(paragraph(OWN_MORAL.say(language, each.moral)) for each in examples() if each.story == story)
