"""A prediction for every story in a file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hf_storal.data.bundled import bundled_morals
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.reading import refuse_idle_labels, story_reader
from hf_storal.data.files.row_reader import InputRow, StoryReader
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import prediction_of, row_id
from hf_storal.inference.file_job import Answer, Batch, FileJob, Outcome, Row, Stored
from hf_storal.inference.pickers.picker import Question, RowError, Scores, score_each
from hf_storal.inference.pipeline import SUGGESTIONS, ChoicePipeline, without_scores
from hf_storal.models.ranking import rank
from hf_storal.models.rows import check_top_k
from hf_storal.models.texts import language_of

BANK_ROWS_AT_ONCE = 8  # a story can take seconds


def predict_file(
    pipeline: ChoicePipeline,
    path: str | Path,
    output: str | Path | None = None,
    *,
    keep: Sequence[str] = (),
    top_k: int | None = None,
    morals: Sequence[str] | None = None,
    on_error: str = "stop",
    model_id: str | None = None,
    processes: Any = None,
    on_progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Outcome:
    """Write a prediction for each row of a file, in its order. Memory does not grow with the rows.

    Args:
        pipeline: From `load_pipeline`.
        path: A file of stories, with or without candidates, or a folder with a story a file.
        output: A `.csv`, `.tsv` or `.xlsx` file. Any other gets JSON Lines, as stdout does for `None` or `-`. Only an
            earlier output that nobody has changed is replaced.
        keep: The file's columns to copy. A key of ours with the same name gets the prefix `storal_`.
        top_k: How many `suggestions` to list. By default five of a bank's morals, and none of a row's own candidates.
        morals: The bank for stories with no candidates. By default the bundled one in each story's language.
        on_error: `stop` at a bad row; `skip` it with a warning; or `keep` it too, as a row with its `error`.
        model_id: A text that changes whenever the model or its settings do. With it, a killed job resumes.
        processes: An `accelerate.PartialState`, whose processes all make this call and share the rows.
        on_progress: Called with the rows done and their total.
        **options: Those of `read_choices`, such as `story_column`.

    Returns:
        The counts of rows `written`, `resumed` and `skipped`, and the `errors` of the first 100 skipped ones.

    Example:
        ```python
        outcome = predict_file(load_pipeline(), "stories.csv", "picks.xlsx", keep=["id"], on_error="skip")
        ```
    """
    job = PredictionJob(path, output, keep=keep, top_k=top_k, morals=morals, on_error=on_error, **options)
    return job.run(pipeline, model_id=model_id, processes=processes, on_progress=on_progress)


class PredictionJob(FileJob):
    """`predict_file` in two steps, so that a mistake in the file is found before the model is loaded."""

    WHAT = "predictions"

    def __init__(
        self,
        path: str | Path | Table,
        output: str | Path | None = None,
        *,
        keep: Sequence[str] = (),
        top_k: int | None = None,
        morals: Sequence[str] | None = None,
        on_error: str = "stop",
        **options: Any,
    ) -> None:
        check_top_k(top_k)
        table = path if isinstance(path, Table) else Table.open(path, ReadOptions(**options))
        reader = story_reader(table)
        if isinstance(reader, StoryReader) and not morals:
            refuse_idle_labels(table)
        super().__init__(table, output, reader, keep, on_error)
        self.uses_bank = "candidates" not in self.rows.fields
        if morals and not self.uses_bank:
            raise UserError(f"{table.name} has candidates of its own, so --morals would not be used")
        self.banks: dict[str, list[str]] = {}
        if self.uses_bank:
            self.banks = {language: list(morals or bundled_morals(language)) for language in ("en", "zh")}
            self.rows_at_once = BANK_ROWS_AT_ONCE
        self.top_k = top_k or (SUGGESTIONS if self.uses_bank else 0)

    def settings(self) -> list[Any]:
        return [self.top_k, self.banks]

    def answer(self, pipeline: ChoicePipeline, rows: Batch, on_rows_done: Callable[[int], object]) -> list[Answer]:
        if self.uses_bank:
            pipeline.picker.expect([row.fields["story"] for row in rows], max(map(len, self.banks.values())))
            return [self._from_bank(pipeline, row, on_rows_done) for row in rows]
        questions = [Question.of(row.fields) for row in rows]
        results = zip(rows, score_each(pipeline.picker, questions, on_rows_done), strict=True)
        return [found if isinstance(found, UserError) else self._prediction(row, found) for row, found in results]

    def forget_rows(self, pipeline: ChoicePipeline) -> None:
        pipeline.picker.forget_rows()

    def _prediction(self, row: InputRow, scores: Scores) -> Row:
        prediction = prediction_of(row.fields, row.number, scores)
        if self.top_k:
            best = rank(row.fields["candidates"], prediction["probabilities"] or scores.probabilities)[: self.top_k]
            prediction["suggestions"] = best if scores.has_confidence else without_scores(best[:1])
        return prediction

    def adopt(self, rows: Batch, answers: list[Stored]) -> list[Stored] | None:
        """Such lines lack `cut`, but each prediction has the id of its story and candidates."""
        if len(rows) != len(answers):
            return None
        for row, answer in zip(rows, answers, strict=True):
            if isinstance(answer, dict):
                story, own = row.fields["story"], row.fields.get("candidates")
                wanted = row.number, row_id(story, own or self.banks[language_of(story)])
                if (answer.get("row"), answer.get("id")) != wanted:
                    return None
                answer["cut"] = self.pipeline.picker.cuts(Question(story, own or [answer["candidate"]]))
        return answers

    def _from_bank(self, pipeline: Any, row: InputRow, on_rows_done: Callable[[int], object]) -> Answer:
        story = row.fields["story"]
        bank = self.banks[language_of(story)]
        try:
            best = pipeline.suggest(story, bank, self.top_k)
        except RowError as error:
            return error
        on_rows_done(1)
        top = {"prediction": best[0]["index"], "candidate": best[0]["candidate"], "row": row.number}
        top |= {"confidence": best[0]["score"]}
        top |= {"unsure": best[0].pop("unsure")} if "unsure" in best[0] else {}
        return {"id": row_id(story, bank), **top, "cut": best[0].pop("cut"), "suggestions": best}

    def columns(self, pipeline: Any) -> list[str]:
        is_calibrated = pipeline.picker.is_calibrated
        wanted = {"story": "story" not in self.keep, "unsure": is_calibrated, "probabilities": not self.uses_bank}
        wanted["label"] = "label" in self.rows.fields
        names = [
            "id",
            "row",
            "story",
            "prediction",
            "candidate",
            "confidence",
            "unsure",
            "probabilities",
            "label",
            "cut",
        ]
        places = range(1, min(self.top_k, self._most_candidates()) + 1) if self.top_k else ()
        listed = [f"{name}_{place}" for place in places for name in ("suggestion", "score")]
        return [name for name in names if wanted.get(name, True)] + listed

    def _most_candidates(self) -> int:
        return max(map(len, self.banks.values() or (row.fields["candidates"] for row in self.rows)))

    def for_table(self, row: InputRow, answer: Row) -> Row:
        """With the story, which a reviewer needs, and a pair of columns for each suggestion."""
        cells = answer | {"story": row.fields["story"]}
        for place, item in enumerate(answer.get("suggestions", ()), 1):
            cells |= {f"suggestion_{place}": item["candidate"], f"score_{place}": item["score"]}
        return cells
