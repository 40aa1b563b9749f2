"""Make a quiz, to edit, to print, or to import into Moodle."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.inference.file_job import ERROR, FileJob, Row
from hf_storal.inference.teaching.cautions import note_on
from hf_storal.inference.teaching.quiz_formats import question_of, write_gift, write_page
from hf_storal.inference.teaching.quiz_job import QuizJob, as_cells
from hf_storal.inference.teaching.quiz_rows import LETTERS
from hf_storal.inference.teaching.quizzer import MORAL
from hf_storal.inference.teaching.wrong_answers import OPPOSITE, OTHER, PLOT
from hf_storal.serving.examples import Example
from hf_storal.serving.jobs.job import LONGEST_STEM, Answered, Box, Job
from hf_storal.serving.markup import CUT, alert, alerts, download_buttons, entry, listing, paragraph
from hf_storal.serving.sheets import why_unanswered
from hf_storal.serving.words import Words

KINDS = {
    MORAL: Words("✓ right", "✓ 正确"),
    PLOT: Words("from the plot", "故事情节"),
    OPPOSITE: Words("the opposite", "意思相反"),
    OTHER: Words("another story's", "别的寓意"),
}
READ_IT = Words("A model made the wrong answers. Read them before use.", "干扰项由模型编写，发给学生前请先读一遍。")
TO_PRINT, TO_EDIT = (
    Words("Download to print", "下载打印版"),
    Words("Download to edit (Excel)", "下载表格以修改（Excel）"),
)
FOR_MOODLE, MORAL_COLUMN = Words("Download for Moodle", "下载 Moodle 题库"), Words("moral", "寓意")


class Quiz(Job):
    title = Words("Make a quiz", "出选择题")
    about = Words(
        "Makes a multiple-choice question: the story's moral, among three wrong answers that tempt.",
        "为故事出一道选择题：一条正确的寓意，加上三个有迷惑性的干扰项。",
    )
    button = Words("Make the quiz", "出题")
    box = Box(
        Words("The right answer", "正确答案"),
        Words("The story's moral. Leave it empty, and the model writes one.", "即故事的寓意。留空则由模型撰写。"),
        is_list=False,
    )
    file_hint = Words(
        "Put your own morals in a column “moral”. Send an edited quiz back to print it.",
        "你自己的寓意可放在“寓意”列。修改过的试题表格可以再次上传，生成打印版。",
    )

    @staticmethod
    def example_text(example: Example) -> str:
        return example.moral

    @staticmethod
    def sample_row(example: Example, language: str) -> Row:
        return Job.sample_row(example, language) | {MORAL_COLUMN.say(language): example.moral}

    def for_story(self, story: str) -> str:
        item = self.service.quiz(story, self.typed)
        options = zip(LETTERS, item["candidates"], item["kinds"], strict=False)
        entries = (entry(f"{letter}. {text}", kind == MORAL, self.say(KINDS[kind])) for letter, text, kind in options)
        note, cells = note_on(item, self.language), as_cells(item)
        return (
            alerts(self.language, {CUT: item["cut"]})
            + (alert(note) if note else "")
            + listing(question_of(item), entries)
            + paragraph(self.say(READ_IT))
            + download_buttons(self._files("quiz", [item], [cells], list(cells)))
        )

    def for_file(self, table: Table, keep: list[str]) -> tuple[FileJob, Callable[[], Any]]:
        job = QuizJob(table, None, keep=keep, on_error="keep")
        return job, lambda: self.service.quizzer() if job.needs_model else None

    def results(self, job: FileJob, table: Table, answered: Answered) -> dict[str, Path]:
        """The sheet has the command's columns, so that either takes it back."""
        items, rows = [], []
        for row, answer in answered:
            rows.append(job.output_row(row, answer, as_table=True))
            if isinstance(answer, UserError):
                rows[-1][ERROR] = why_unanswered(answer, self.language)
            else:
                items.append(job.output_row(row, answer, as_table=False))
        columns = [name for name in job.output_columns(None) if name != ERROR or len(rows) > len(items)]
        stem = Path(table.name).stem[:LONGEST_STEM].removesuffix("quiz").rstrip("-")
        return self._files(f"{stem}-quiz".lstrip("-"), items, rows, columns)

    def _files(self, name: str, items: list[Row], rows: list[Row], columns: list[str]) -> dict[str, Path]:
        return {
            self.say(TO_PRINT): self.keep(f"{name}.html", partial(write_page, items=items)),
            self.say(TO_EDIT): self.keep_rows(f"{name}.xlsx", rows, columns),
            self.say(FOR_MOODLE): self.keep(f"{name}.gift", partial(write_gift, items=items)),
        }
