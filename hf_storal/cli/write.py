"""`hf-storal write`"""

from argparse import Namespace
from typing import Any

from hf_storal.cli.file_jobs import add_job_options, run_job
from hf_storal.cli.scoring import read_options, reading_inputs
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.inference.default_writer import DEFAULT_RANKER, DEFAULT_WRITER, WRITER_COMMIT
from hf_storal.inference.engine.precision import PRECISIONS
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.open import pipeline_identity
from hf_storal.inference.writer import MoralWritingPipeline, load_writer
from hf_storal.inference.writer.job import WritingJob
from hf_storal.inference.writer.tasks import TASKS, Writing
from hf_storal.parsing import Parser
from hf_storal.store.digests import digest_values


def main(argv: list[str]) -> None:
    parser = Parser([ReadOptions], prog="hf-storal write")
    parser.add_argument("model", nargs="?", help=f"A folder or Hub id. By default {DEFAULT_WRITER}, for English.")
    parser.add_argument(
        "file", help="Stories; or for mo2st, morals with an optional beginning and outline. - is stdin."
    )
    parser.add_argument(
        "--output", help="A .jsonl, .csv, .tsv or .xlsx file, instead of stdout. A stopped job resumes."
    )
    parser.add_argument("--task", choices=TASKS, help="By default the one that the model learnt, or else st2mo.")
    parser.add_argument("--seed", type=int, default=0, help="The same seed and row give the same text.")
    parser.add_argument("--num_samples", type=int, help="Drafts for each row: by default 6 morals, or one story.")
    parser.add_argument("--top_k", type=int, help="Also list this many of the best drafts.")
    parser.add_argument("--temperature", type=float, help="0 takes the likeliest tokens. By default 0.7; a story, 1.")
    parser.add_argument("--ranker", default=DEFAULT_RANKER, help="A blend, MODEL, MODEL:SCORING or overlap.")
    parser.add_argument("--prompt", help="The words after the source, in place of those that the model learnt.")
    parser.add_argument("--precision", choices=PRECISIONS, help="By default float32.")
    parser.add_argument("--max_seq_length", type=int, help="By default the length that the model was trained with.")
    add_job_options(parser)
    args = parser.parse_intermixed_args(argv)
    with reading_inputs(args):
        write(args)


def write(args: Namespace) -> None:
    task = Writing.of(Backbone(args.model).stored if args.model else {}, args.task).task
    drawing = {name: getattr(args, name) for name in ("seed", "num_samples", "top_k", "temperature")}
    options = ReadOptions(**read_options(args))
    job = WritingJob(args.file, args.output, task, drawing, options, args.keep or (), args.on_error)
    run_job(job, args, open_writer, "writing", identity)


def identity(model: str | None, **settings: Any) -> str:
    """Of the writer and its ranker."""
    ranker = pipeline_identity(settings["ranker"])
    return digest_values([pipeline_identity(model) if model else WRITER_COMMIT, ranker, settings])


def open_writer(args: Namespace, device: str | None) -> MoralWritingPipeline:
    options = {name: getattr(args, name) for name in ("ranker", "task", "prompt", "max_seq_length", "precision")}
    return load_writer(args.model, device=device, **options)
