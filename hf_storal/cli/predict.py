"""`hf-storal predict` and `hf-storal write`, which run a model over a file, in one process or several."""

import contextlib
import logging
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

from hf_storal.cli.input_files import given_fields, reading_pipes
from hf_storal.cli.opening import check_top_k, open_pipeline, own_bank
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.writers import checked_output
from hf_storal.evaluation.predicting import PredictionJob
from hf_storal.inference.file_job import FileJob
from hf_storal.inference.open import pipeline_identity
from hf_storal.inference.writer.facade import Writer
from hf_storal.inference.writer.job import WritingJob
from hf_storal.inference.writer.open import load_writer, task_of, writer_identity
from hf_storal.progress import progress_bar

logger = logging.getLogger(__name__)

# Any other flag may change the answers. The files, and these ways to read them, count by the rows that they give.
INCIDENTAL = ("file", "output", "morals", "on_error", "split", "question_column", "labels_are_text")


def predict(args: Namespace) -> None:
    check_top_k(args)
    with reading_pipes(args, "file", "morals"):
        options = {"keep": args.keep or (), "top_k": args.top_k, "morals": own_bank(args), "on_error": args.on_error}
        checked_output(args.output, filter(None, [args.file, args.morals]))
        job = PredictionJob(args.file, args.output, **options, **given_fields(args))
        if job.uses_bank:
            bank = args.morals or "the bundled, model-written bank"
            logger.warning("%s has no candidates (see --candidate_columns), so morals come from %s", args.file, bank)
        run_job(job, args, open_pipeline, "scoring", pipeline_identity)


def write(args: Namespace) -> None:
    with reading_pipes(args, "file"):
        task = task_of(args.model, args.task)
        drawing = {name: getattr(args, name) for name in ("seed", "num_samples", "top_k", "temperature")}
        options = ReadOptions(**given_fields(args))
        job = WritingJob(args.file, args.output, task, drawing, options, args.keep or (), args.on_error)
        run_job(job, args, open_writer, "writing", writer_identity)


def open_writer(args: Namespace, device: str | None) -> Writer:
    options = {name: getattr(args, name) for name in ("ranker", "task", "prompt", "max_seq_length", "precision")}
    return load_writer(args.model, device=device, **options)


def run_job(
    job: FileJob,
    args: Namespace,
    open_model: Callable[[Namespace, str | None], Any],
    doing: str,
    identity: Callable[..., str],
) -> None:
    """`open_model` gets the flags, and this process's device if there are several."""
    # Without `cpu`, processes on a CPU would each do the whole job.
    processes = PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.accelerator.is_available())
    model = open_model(args, str(processes.device) if processes.num_processes > 1 else None)
    settings = {name: value for name, value in vars(args).items() if name not in (*INCIDENTAL, "model")}
    model_id = identity(args.model, **settings) if job.can_resume and processes.is_main_process else None
    with showing_progress(doing, hidden=not processes.is_main_process) as on_progress:
        job.run(model, model_id=model_id, processes=processes, on_progress=on_progress)
    processes.wait_for_everyone()
    processes.destroy_process_group()


@contextlib.contextmanager
def showing_progress(doing: str, hidden: bool) -> Iterator[Callable[[int, int], None]]:
    """The bar starts at the first call, so that rows which were resumed don't count towards its rate."""
    with contextlib.ExitStack() as stack:
        bar = None

        def show(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                bar = stack.enter_context(progress_bar(doing, total, hidden, done))
            bar.update(done - bar.n)

        yield show
