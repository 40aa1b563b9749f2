"""`hf-storal predict`"""

import logging
from argparse import Namespace

from hf_storal.cli.file_jobs import add_job_options, run_job
from hf_storal.cli.scoring import (
    add_bank_options,
    check_output,
    open_pipeline,
    own_bank,
    read_options,
    reading_inputs,
    scoring_parser,
)
from hf_storal.evaluation.predicting import PredictionJob

logger = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = scoring_parser("predict", "A .jsonl, .csv, .tsv or .xlsx file, instead of stdout. A stopped job resumes.")
    add_bank_options(parser)
    add_job_options(parser)
    # The default of --top_k is for a bank. A row's own candidates are listed only on request.
    args = parser.parse_intermixed_args(argv, Namespace(top_k=None))
    with reading_inputs(args):
        predict(args)


def predict(args: Namespace) -> None:
    options = {"keep": args.keep or (), "top_k": args.top_k, "morals": own_bank(args), "on_error": args.on_error}
    check_output(args)
    job = PredictionJob(args.file, args.output, **options, **read_options(args))
    if job.uses_bank:
        bank_name = args.morals or "the bundled, model-written bank"
        logger.warning("%s has no candidates (see --candidate_columns), so morals come from %s", args.file, bank_name)
    run_job(job, args, open_pipeline, "scoring")
