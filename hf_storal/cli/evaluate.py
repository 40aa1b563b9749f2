"""`hf-storal evaluate`"""

import json

from hf_storal.cli.scoring import check_output, open_pipeline, probabilities, read_options, scoring_parser
from hf_storal.data.files.reading import read_choices
from hf_storal.evaluation.predictions import write_predictions
from hf_storal.evaluation.scoring import score_split


def main(argv: list[str]) -> None:
    args = scoring_parser("evaluate", "Also write each row's prediction to this file.").parse_args(argv)
    check_output(args)
    rows = read_choices(args.file, labelled=True, **read_options(args))
    pipeline, candidates = open_pipeline(args), rows["candidates"][:]
    with_story = probabilities(pipeline, rows["story"][:], candidates, args.file)
    metrics, predictions = score_split(
        rows, with_story, probabilities(pipeline, [""] * len(rows), candidates, args.file)
    )
    if args.output:
        write_predictions(args.output, predictions)
    print(json.dumps(metrics))
