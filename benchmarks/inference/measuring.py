"""Rows, clocks, the machine's rate, and where the time goes."""

import contextlib
import time
from functools import cache

import torch
from torch.profiler import ProfilerActivity, profile
from transformers.pytorch_utils import Conv1D

from hf_storal import read_choices
from hf_storal.inference.engine.speed import product

SIDE = 2048


def drawn(path, count):
    """Stories, candidates and labels."""
    rows = read_choices(path).shuffle(seed=0).to_list()[:count]
    return tuple([row[key] for row in rows] for key in ("story", "candidates", "label"))


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


@cache
def product_rate():
    """GFLOP/s, of the quicker kernel."""
    left, right = torch.randn(2, SIDE, SIDE)
    kernels = (torch.nn.functional.linear, product)
    return 2 * SIDE**3 / 1e9 / min(timed(kernel, left, right)[0] for kernel in kernels for _ in range(5))


@contextlib.contextmanager
def counting_operations(model):
    """Each linear layer's GFLOP as it runs. Attention's own products are left out, so their sum is a little low."""
    counts = []

    def count(layer, inputs, outputs):
        counts.append(2 * inputs[0].numel() * outputs.shape[-1] / 1e9)

    with contextlib.ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear | Conv1D):
                hooks.enter_context(layer.register_forward_hook(count))
        yield counts


def profiled(work, *arguments):
    """The shares of the time that the costliest operators take."""
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        seconds, _ = timed(work, *arguments)
    shares = {event.key: event.self_cpu_time_total / 1e6 / seconds for event in profiler.key_averages()}
    costliest = {key.rpartition(":")[2]: shares[key] for key in sorted(shares, key=shares.get, reverse=True)[:5]}
    inside = sum(shares.values())
    rest = {"other operators": inside - sum(costliest.values()), "outside torch": 1 - inside}
    return ", ".join(f"{name} {share:.0%}" for name, share in (costliest | rest).items())


def line(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def heading(*names):
    return line(*names) + "\n" + "|---" * len(names) + "|"
