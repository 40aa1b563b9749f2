"""`hf-storal evaluate`"""

import contextlib
import json
import logging
from argparse import Namespace

from hf_storal.cli.input_files import given_fields, reading_pipes
from hf_storal.cli.opening import open_pipeline, own_bank
from hf_storal.data.corpus import own_columns
from hf_storal.data.files.kinds import CHOICE, PAIR, Asked, kind_of
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.table import Table
from hf_storal.data.files.writers import checked_output, write_rows
from hf_storal.errors import UserError
from hf_storal.evaluation.banks import bank_metrics
from hf_storal.evaluation.evaluate import evaluate as evaluate_split
from hf_storal.evaluation.groups import check_columns
from hf_storal.evaluation.predictions import Prediction, row_id
from hf_storal.evaluation.story_sentence import story_sentence_metrics, story_sentence_rows
from hf_storal.inference.open import members_of
from hf_storal.inference.pickers.picker import RowError
from hf_storal.inference.pipeline import report_cut
from hf_storal.inference.server.kept import keeping_replies
from hf_storal.models.texts import language_of
from hf_storal.progress import progress_bar
from hf_storal.stages.overlaps import stored_digests
from hf_storal.text.duplicates import count_seen
from hf_storal.text.words import normalize

logger = logging.getLogger(__name__)


def seen_in_training(args: Namespace, stories: list[str]) -> dict[str, float]:
    """Only a stage's own folder knows what it trained on."""
    folders = [member.model for member in members_of(args.model) if member.is_local]
    if not (seen := count_seen(stories, stored_digests(folders))):
        return {}
    message = "%s: %d of %d stories occur in what this model trained on, so its figures are too high"
    logger.warning(message, args.file, seen, len(stories))
    return {"seen_in_training": seen}


def on_candidates(args: Namespace) -> tuple[dict[str, float], list[Prediction]]:
    table = Table.open(args.file, ReadOptions(**given_fields(args)), args.group_by)
    rows = CHOICE.read(table, Asked(labelled=True, own_columns=True)).dataset
    cells = own_columns(rows)
    check_columns(args.group_by, [cells])
    picker, seen = open_pipeline(args).picker, seen_in_training(args, rows["story"][:])
    with_controls = not args.no_controls
    with progress_bar("scoring", (1 + with_controls) * len(rows)) as bar:  # with each story, and without
        result = evaluate_split(picker, rows, args.file, with_no_story=with_controls, on_rows_done=bar.update)
    if with_controls:
        control_rows = story_sentence_rows(rows)
        with progress_bar("scoring with a sentence of the story", len(control_rows)) as bar:
            result = result.with_metrics(story_sentence_metrics(picker, control_rows, bar.update))
    report_cut(args.file, sum(row["cut"] for row in result.predictions), len(rows))
    result = result.with_metrics(seen).with_columns(cells, args.group_by)
    return result.metrics, result.predictions


def own_morals(args: Namespace) -> list[tuple[str, str]]:
    table = Table.open(args.file, ReadOptions(**given_fields(args)))
    if kind_of(table) is PAIR:
        return [(row["story"], row["moral"]) for row in PAIR.read(table).dataset]
    return [(row["story"], row["candidates"][row["label"]]) for row in CHOICE.read(table, Asked(labelled=True)).dataset]


def on_bank(args: Namespace) -> tuple[dict[str, float], list[Prediction]]:
    pairs = own_morals(args)
    morals = own_bank(args) or [moral for _, moral in pairs]
    places: dict[str, str] = {normalize(moral): moral for moral in reversed(morals)}
    bank = list(reversed(places.values()))
    for number, (_, moral) in enumerate(pairs, 1):
        if normalize(moral) not in places:
            raise UserError(f"{args.file}, row {number}: its moral is not in {args.morals}")
    if len({language_of(story) for story, _ in pairs}) > 1:
        raise UserError(f"{args.file}: a bank is in one language, and these stories are in two")
    pipeline, rows = open_pipeline(args), []
    seen = seen_in_training(args, [story for story, _ in pairs])
    with progress_bar("scoring", len(pairs)) as bar:
        stories = pipeline.in_turn([story for story, _ in pairs], len(bank))
        for number, (story, (_, moral)) in enumerate(zip(stories, pairs, strict=True), 1):
            try:
                ranking = pipeline.suggest(story, bank, None)
            except RowError as error:
                raise error.at(args.file, number) from None
            label = bank.index(places[normalize(moral)])
            found = {"prediction": ranking[0]["index"], "label": label, "row": number}
            found |= {"unsure": ranking[0]["unsure"]} if "unsure" in ranking[0] else {}
            found |= {"cut": ranking[0]["cut"]}
            rows.append(
                {
                    "id": row_id(story, bank),
                    **found,
                    "rank": next((at for at, item in enumerate(ranking, 1) if item["index"] == label), len(bank)),
                }
            )
            bar.update()
    return bank_metrics([row["rank"] for row in rows], len(bank)) | seen, rows


def evaluate(args: Namespace) -> None:
    if args.group_by and args.morals is not None:
        raise UserError("--group_by is for rows with candidates, and --morals ranks a bank; give one")
    output = checked_output(args.output, filter(None, [args.file, args.morals]))
    with reading_pipes(args, "file", "morals"), output.locked() if output else contextlib.nullcontext():
        with keeping_replies(output.work_folder if output and not output.is_stream else None):
            metrics, predictions = on_candidates(args) if args.morals is None else on_bank(args)
        if args.output:
            write_rows(output, predictions, list(dict.fromkeys(key for row in predictions for key in row)))
    print(json.dumps(metrics))
