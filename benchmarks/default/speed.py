"""`python -m benchmarks.default.speed DATA` times the default beside transformers' `pipeline("decision")`.

Each runs in a new process on ePiC's first test rows, with the files and the probe's examples cached. Run it alone.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

MODEL, COMMIT = "HuggingFaceTB/SmolLM3-3B", "fcdab600285a1a9288ed2b08a38e2499bb9cca79"
FIRST = {
    "story": "A boy lied about a wolf, again and again. When a wolf really came, nobody believed him.",
    "candidates": ["The wolf came for the boy.", "A liar is not believed."],
}


def decision(precision):
    from transformers import pipeline

    decide = pipeline("decision", model=MODEL, revision=COMMIT, dtype=precision, device="cpu")

    def pick(row):
        criteria = dict.fromkeys(row["candidates"])
        asked = {"type": "choice", "instructions": "What is the moral of this story?", "criteria": criteria}
        return list(criteria).index(decide({"state": row["story"], "questions": {"moral": asked}})["moral"]["choice"])

    return lambda rows: list(map(pick, rows)), lambda: decide.model


def ours(precision, name=None):
    from hf_storal import load_pipeline

    choose = load_pipeline(name, precision=precision, device="cpu")
    network = lambda: (choose.picker if name else next(iter(choose.picker.opened.values()))).engine.network  # noqa: E731
    return lambda rows: [ranking[0]["index"] for ranking in choose(rows)], network


CASES = {"decision": decision, "default": ours, "letters": lambda precision: ours(precision, f"{MODEL}:options")}


def product_rate(precision):
    """Billions of operations a second, in one product of a wide layer's size."""
    import torch

    from benchmarks.inference import measuring
    from hf_storal.inference.engine.int8_linear import ZERO

    if precision == "float32":
        return measuring.product_rate()
    inputs, weight = torch.randn(2, measuring.SIDE, measuring.SIDE).bfloat16()
    work = torch.nn.functional.linear, inputs, weight
    if precision == "int8":
        packed, ones = torch.ops.onednn.qlinear_prepack(weight.char(), None), torch.ones(len(weight))
        work = torch.ops.onednn.qlinear_pointwise, inputs.byte(), 1.0, ZERO, packed, ones, 0 * ones.long()
        work += None, 1.0, 0, torch.float32, "none", [], ""
    return 2 * measuring.SIDE**3 / 1e9 / min(measuring.timed(*work)[0] for _ in range(5))


def run_case(case, precision, rows):
    started = time.perf_counter()
    pick, network = CASES[case](precision)
    pick([FIRST])
    cold = time.perf_counter() - started
    from benchmarks.inference.measuring import counting_operations, timed

    with counting_operations(network()) as counts:
        seconds, picks = timed(pick, rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    share = sum(counts) / seconds / product_rate(precision)
    figures = {"cold_seconds": cold, "seconds_a_row": seconds / len(rows), "peak_gb": peak, "share_of_rate": share}
    right = "".join(str(int(found == row["label"])) for found, row in zip(picks, rows, strict=True))
    return {"case": case, "precision": precision, **{k: round(v, 2) for k, v in figures.items()}, "right": right}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--cases", nargs="+", default=["decision:float32:100", "default:float32:100"], metavar="CASE:PRECISION:ROWS"
    )
    args = parser.parse_args()
    from benchmarks.default.sets import sets

    rows = sets(args.data, "test")["epic"]
    for case in args.cases:
        name, precision, count = case.split(":")
        given = json.dumps([name, precision, rows[: int(count)]])
        subprocess.run([sys.executable, "-m", "benchmarks.default.speed"], input=given, text=True, check=True)


if __name__ == "__main__":
    main() if sys.argv[1:] else print(json.dumps(run_case(*json.load(sys.stdin))), flush=True)
