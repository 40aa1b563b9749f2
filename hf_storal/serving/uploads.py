"""A file from the page: its stories are answered a row at a time, so that nobody else waits long."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from hf_storal.data.files.columns import PLAIN_TEXT, column_key
from hf_storal.data.files.reading import read_tags
from hf_storal.data.files.row_reader import InputRow
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.inference.file_job import Answer, FileJob
from hf_storal.serving import refusals
from hf_storal.serving.jobs.job import Answered, Job
from hf_storal.serving.limits import MAX_FILE_BYTES, MAX_FILE_ROWS
from hf_storal.serving.markup import alert, download_buttons, paragraph
from hf_storal.serving.refusals import Reason, Refusal
from hf_storal.serving.service import check_bank
from hf_storal.serving.sheets import FLAG_ADVICE, place_in_words, why_unanswered
from hf_storal.serving.words import Words

PROGRESS = Words("{:,} of {:,} stories done.", "共 {1:,} 个故事，已完成 {0:,} 个。")
DONE = Words("{} for {}: {:,} of {:,} stories done.", "{0}（{1}）：共 {3:,} 个故事，完成 {2:,} 个。")
UNANSWERED = Words(
    "These got no answer. The sheet keeps them, and says why.", "以下故事没有结果。表格中保留了它们，并注明了原因。"
)
CAUSE = Words("{}: {}", "{}：{}")


def answer_file(job: Job, path: Path, on_progress: Callable[[str], object]) -> str:
    """As HTML, with the buttons that download the results."""
    with job.service.turns.place():
        with reading(path, refusals.BAD_FILE):
            table = Table.open(path)
            if any(count > MAX_FILE_ROWS for count, _ in enumerate(table, 1)):
                raise Refusal(refusals.FILE_TOO_LARGE)
            file_job, open_model = job.for_file(table, own_columns(table))
        answered, total = [], len(file_job.rows) + len(file_job.unread_rows)
        on_progress(job.say(PROGRESS, 0, total))
        for pair in file_job.one_by_one(partial(answer_row, job, file_job, open_model)):
            answered.append(pair)
            on_progress(job.say(PROGRESS, len(answered), total))
    faults = faults_in(answered, job.language)
    done = paragraph(job.say(DONE, job.say(job.title), path.name, total - len(faults), total))
    buttons = download_buttons(job.results(file_job, table, answered)) if len(faults) < total else ""
    return done + buttons + (alert(job.say(UNANSWERED), *faults) if faults else "")


def answer_row(job: Job, file_job: FileJob, open_model: Callable[[], object], row: InputRow) -> Answer:
    return job.service.in_turn(lambda: file_job.answer(open_model(), [row], lambda count: None)[0])


def faults_in(answered: Answered, language: str) -> list[str]:
    return [
        CAUSE.say(language, place_in_words(row.place, language), why_unanswered(answer, language))
        for row, answer in answered
        if isinstance(answer, UserError)
    ]


def read_list(path: Path) -> str:
    """A file of morals or themes, as the lines of a box."""
    with reading(path, refusals.BAD_LIST):
        lines = [" ".join(text.split()) for text in read_tags(path)]
    check_bank(lines)
    return "\n".join(lines)


@contextlib.contextmanager
def reading(path: Path, reason: Reason) -> Iterator[None]:
    """A fault loses the server's own folder, and advice that only a command can follow."""
    if not path.is_file():
        raise Refusal(refusals.FILE_GONE)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Refusal(refusals.FILE_TOO_LARGE)
    try:
        yield
    except Refusal:
        raise
    except UserError as error:
        cause = FLAG_ADVICE.sub("", str(error).replace(f"{path.parent}{os.sep}", ""))
        raise Refusal(refusals.IN_OTHER_WORDS.get(error.code or "", reason), cause) from None


def own_columns(table: Table) -> list[str]:
    """Those of the first row, less any whose name is in doubt."""
    headers = [header for first in table.top[:1] for header in first.headers if header != PLAIN_TEXT]
    counts = Counter(map(column_key, headers))
    return [header for header in headers if counts[column_key(header)] == 1]
