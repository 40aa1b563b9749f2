"""`hf-storal tag` and `hf-storal quiz`."""

from argparse import Namespace

from hf_storal.cli.input_files import given_fields, reading_pipes
from hf_storal.cli.opening import open_pipeline
from hf_storal.cli.predict import run_job
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.reading import read_tags
from hf_storal.data.files.table import Table
from hf_storal.data.files.writers import checked_output
from hf_storal.inference.open import pipeline_identity
from hf_storal.inference.teaching.quiz_job import QuizJob
from hf_storal.inference.teaching.quizzer import Quizzer, load_quizzer
from hf_storal.inference.teaching.tag_job import TagJob
from hf_storal.inference.teaching.tagger import Tagger
from hf_storal.inference.writer.open import writer_identity


def tag(args: Namespace) -> None:
    with reading_pipes(args, "file", "tags_file"):
        checked_output(args.output, filter(None, [args.file, args.tags_file]))
        args.tags, args.tags_file = args.tags or read_tags(args.tags_file, encoding=args.encoding), None
        job = TagJob(table_of(args), args.output, args.tags, args.threshold, args.keep or (), args.on_error)
        run_job(job, args, open_tagger, "tagging", pipeline_identity)


def quiz(args: Namespace) -> None:
    with reading_pipes(args, "file"):
        job = QuizJob(table_of(args), args.output, args.seed, args.keep or (), args.on_error)
        if job.needs_model:
            run_job(job, args, open_quizzer, "making the quiz", writer_identity)
        else:
            job.run(None)


def table_of(args: Namespace) -> Table:
    return Table.open(args.file, ReadOptions(**given_fields(args)))


def open_tagger(args: Namespace, device: str | None) -> Tagger:
    return Tagger(open_pipeline(args, device).picker)


def open_quizzer(args: Namespace, device: str | None) -> Quizzer:
    options = {name: getattr(args, name) for name in ("ranker", "max_seq_length", "precision")}
    return load_quizzer(args.model, device=device, **options)
