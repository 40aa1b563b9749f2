"""Processes that start at once: they are forked from one that has already imported the training libraries."""

import contextlib
import gc
import multiprocessing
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


def _as_in_tests(function, *args):
    torch.set_num_threads(1)
    gc.freeze()
    function(*args)
