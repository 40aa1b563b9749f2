"""`hf-storal predict`"""

import json
import logging
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from hf_storal.cli.scoring import (
    add_bank_options,
    bank_for,
    check_output,
    open_pipeline,
    probabilities,
    read_options,
    scoring_parser,
)
from hf_storal.data.files.reading import read_stories
from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import prediction_rows, row_id, write_predictions
from hf_storal.training.progress import progress_bar

logger = logging.getLogger(__name__)


def suggestions(args: Namespace, stories: list[str], bank_of: Callable[[str], list[str]]) -> list[dict[str, Any]]:
    bank_name = args.morals or "the bundled, model-written bank"
    logger.warning("%s has no candidates (see --candidate_columns), so morals come from %s", args.file, bank_name)
    pipeline, rows = open_pipeline(args), []
    with progress_bar("scoring", len(stories)) as bar:
        for number, story in enumerate(stories, 1):
            bank = bank_of(story)
            best = pipeline.suggest(story, bank, args.top_k)
            top = {"prediction": best[0]["index"], "candidate": best[0]["candidate"], "row": number}
            top |= {"confidence": best[0].pop("confidence", best[0]["score"])}
            top |= {"unsure": best[0].pop("unsure")} if "unsure" in best[0] else {}
            rows.append({"id": row_id(story, bank), **top, "suggestions": best})
            bar.update()
    return rows


def main(argv: list[str]) -> None:
    parser = scoring_parser("predict", "A file for the JSON Lines, instead of stdout.")
    add_bank_options(parser)
    args = parser.parse_intermixed_args(argv)
    bank_of = bank_for(args)
    check_output(args)
    rows = read_stories(args.file, **read_options(args))
    if "candidates" not in rows.column_names:
        predictions = suggestions(args, rows["story"][:], bank_of)
    elif args.morals:
        raise UserError(f"{args.file} has candidates of its own, so --morals would not be used")
    else:
        pipeline, stories = open_pipeline(args), rows["story"][:]
        scores = probabilities(pipeline, stories, rows["candidates"][:], args.file)
        predictions = prediction_rows(rows, scores, pipeline.thresholds(stories))
    if args.output:
        write_predictions(args.output, predictions)
    else:
        print(*(json.dumps(row, ensure_ascii=False) for row in predictions), sep="\n")
