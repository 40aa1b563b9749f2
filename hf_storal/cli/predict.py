"""`hf-storal predict`"""

import json
import logging
from argparse import Namespace
from typing import Any

from hf_storal.cli.scoring import check_output, open_pipeline, probabilities, read_options, scoring_parser
from hf_storal.data.bundled import bundled_morals
from hf_storal.data.files.reading import read_morals, read_stories
from hf_storal.data.text.words import detect_language
from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import prediction_rows, row_id, write_predictions
from hf_storal.training.progress import progress_bar

logger = logging.getLogger(__name__)


def suggestions(args: Namespace, stories: list[str]) -> list[dict[str, Any]]:
    own_bank = read_morals(args.morals, encoding=args.encoding) if args.morals else None
    bank_name = args.morals or "the bundled, model-written bank"
    logger.warning("%s has no candidates (see --candidate_columns), so morals come from %s", args.file, bank_name)
    pipeline, rows = open_pipeline(args), []
    with progress_bar("scoring", len(stories)) as bar:
        for story in stories:
            bank = own_bank or bundled_morals(detect_language([story]))
            best = pipeline.suggest(story, bank, args.top_k)
            top = {"prediction": best[0]["index"], "candidate": best[0]["candidate"]}
            rows.append({"id": row_id(story, bank), **top, "suggestions": best})
            bar.update()
    return rows


def main(argv: list[str]) -> None:
    parser = scoring_parser("predict", "A file for the JSON Lines, instead of stdout.")
    parser.add_argument(
        "--morals", help="For stories without candidates: the bank to suggest from, not the bundled one."
    )
    parser.add_argument("--top_k", type=int, default=5, help="How many morals to suggest.")
    args = parser.parse_args(argv)
    if args.top_k < 1:
        raise UserError(f"--top_k must be at least 1, not {args.top_k}")
    check_output(args)
    rows = read_stories(args.file, **read_options(args))
    if "candidates" not in rows.column_names:
        predictions = suggestions(args, rows["story"][:])
    elif args.morals:
        raise UserError(f"{args.file} has candidates of its own, so --morals would not be used")
    else:
        scores = probabilities(open_pipeline(args), rows["story"][:], rows["candidates"][:], args.file)
        predictions = prediction_rows(rows, scores)
    if args.output:
        write_predictions(args.output, predictions)
    else:
        print(*(json.dumps(row, ensure_ascii=False) for row in predictions), sep="\n")
