"""Runs the cases one after another, and prints each setting beside ours.

Each setting runs in a fresh process on the same rows and token ids, at dropout 0.1. Times cover whole `train()` calls.
A share is the stock model's operations on unpadded rows, per second, over the rate on 2,048-square matrices.
The whole suite takes about half an hour, and its padded baselines need 23 GB.
"""

import argparse
import json
import signal
import subprocess
import sys

from hf_storal.inference.engine.precision import cpu_has_bfloat16

MARKER_SETTINGS = ("ours", "padded", "one-row", "ours-bf16", "one-row-bf16")
SUITE = {
    "marker": MARKER_SETTINGS,
    "marker_decoder": MARKER_SETTINGS,
    "grouped-marker": ("ours", "padded"),
    "grouped-marker_decoder": ("ours", "padded"),
    "infer-marker": ("ours", "padded"),
    "infer-marker_decoder": ("ours", "padded"),
    "atomic": ("ours", "padded"),
    "cloze": ("ours", "padded", "ours-bf16"),
    "paper-size": ("marker", "marker_decoder"),
}
COUNTED = ("marker", "marker_decoder", "atomic", "cloze")


def run(case, setting, args):
    command = [sys.executable, "-m", "benchmarks.cases", case, setting, args.data, str(args.steps)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == -signal.SIGKILL:
        return None
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def native(settings):
    """Emulated bfloat16 is slower than float32, and says nothing of either."""
    return [setting for setting in settings if "bf16" not in setting or cpu_has_bfloat16()]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("data", help="A folder with storal-en/pairs, story-cloze and atomic; see docs/results.md.")
    parser.add_argument("--steps", type=int, default=2, help="Optimizer steps of 16 rows.")
    parser.add_argument("--cases", nargs="+", choices=SUITE, default=list(SUITE))
    args = parser.parse_args()

    rates = {kernel: run("rate", kernel, args)["gflops"] for kernel in native(["stock", "onednn", "bf16"])}
    print("Matrix products, GFLOP/s:", ", ".join(f"{kernel} {rate:.0f}" for kernel, rate in rates.items()))
    print("\n| case | setting | seconds | peak GB | time / ours | memory / ours | share of product rate |")
    print("|---|---|---|---|---|---|---|", flush=True)
    for case in args.cases:
        gflop, results = run(case, "operations", args)["gflop"] if case in COUNTED else None, {}
        for setting in native(SUITE[case]):
            result = results[setting] = run(case, setting, args)
            cells = ["killed, out of memory", "", "", "", ""]
            if result:
                base = results.get("ours-bf16" if "bf16" in setting else "ours")
                rate = rates["bf16"] if "bf16" in setting else max(rates["stock"], rates["onednn"])
                cells = [f"{result[key]:.1f}" for key in ("seconds", "peak_gb")]
                cells += [f"{result[key] / base[key]:.2f}" if base else "" for key in ("seconds", "peak_gb")]
                cells.append(f"{gflop / result['seconds'] / rate:.0%}" if gflop else "")
            print("|", " | ".join([case, setting, *cells]), "|", flush=True)


main()
