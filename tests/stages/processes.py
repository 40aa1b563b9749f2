"""Processes that start at once: they are forked from one that has already imported the training libraries."""

import contextlib
import gc
import multiprocessing
import os
import socket
import sys

import torch

import hf_storal.recipes.runner  # noqa: F401 - the slow import
from hf_storal.cli import main


def start(function, *args):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    process = context.Process(target=_as_in_tests, args=(function, *map(str, args)))
    process.start()
    return process


def exit_code(process):
    process.join(timeout=300)
    process.kill()  # if it hangs
    return process.exitcode


def run_logged(log, *argv):
    with open(log, "w", encoding="utf-8") as file, contextlib.redirect_stderr(file):  # noqa: PTH123
        sys.exit(main(list(argv)))


def run_as_two(folder, *argv):
    """With the environment that torchrun gives. Returns what they print on stdout and on stderr."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    started = [start(_run_as_rank, rank, port, folder / f"rank-{rank}", *argv) for rank in range(2)]
    codes = list(map(exit_code, started))
    out, err = ("".join(path.read_text("utf-8") for path in folder.glob(f"rank-?.{name}")) for name in ("out", "err"))
    assert codes == [0, 0], err
    return out, err


def _run_as_rank(rank, port, log, *argv):
    os.environ.update(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="2", LOCAL_WORLD_SIZE="2", OMP_NUM_THREADS="1")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    with open(f"{log}.out", "w", encoding="utf-8") as file, contextlib.redirect_stdout(file):  # noqa: PTH123
        run_logged(f"{log}.err", *argv)


def _as_in_tests(function, *args):
    torch.set_num_threads(1)
    gc.freeze()
    function(*args)
