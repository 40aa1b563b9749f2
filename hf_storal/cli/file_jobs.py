"""The flags, processes and progress bar of a command that runs a model over a file."""

import contextlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

from hf_storal.inference.file_job import ON_ERROR, FileJob
from hf_storal.inference.open import pipeline_identity
from hf_storal.parsing import Parser
from hf_storal.training.progress import progress_bar

# Any other flag may change the answers. The files count by their content.
INCIDENTAL = ("file", "output", "morals", "on_error")


def add_job_options(parser: Parser) -> None:
    parser.add_argument("--keep", nargs="+", metavar="COLUMN", help="The file's columns to copy into the output.")
    parser.add_argument("--on_error", choices=ON_ERROR, default="stop", help="At a bad row: stop, or name and skip it.")


def run_job(
    job: FileJob,
    args: Namespace,
    open_model: Callable[[Namespace, str | None], Any],
    doing: str,
    identity: Callable[..., str] = pipeline_identity,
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
