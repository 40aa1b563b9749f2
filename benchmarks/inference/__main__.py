"""Runs the parts one after another in one process, and prints each figure as it comes."""

import argparse
from importlib.metadata import version
from pathlib import Path

import torch
import transformers

from benchmarks.inference import parts
from benchmarks.inference.measuring import product_rate

PARTS = {
    "harness": parts.harness,
    "embedding": parts.embedding,
    "precision": parts.precision,
    "cascade": parts.cascade,
    "banks": parts.banks,
}
LIBRARIES = ("torch", "transformers", "lm_eval", "sentence-transformers")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inference")
    parser.add_argument("data", type=Path, help="A folder with epic/valid.jsonl and epic/test.jsonl.")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", default=["google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"])
    parser.add_argument("--embedder", default="sentence-transformers/all-mpnet-base-v2")
    parser.add_argument("--blend", default="medium", help="The blend whose cascade is timed.")
    parser.add_argument("--rows", type=int, default=24, help="Test rows to time.")
    parser.add_argument("--cascade_rows", type=int, default=16, help="Test rows to time the blend on.")
    parser.add_argument("--accuracy_rows", type=int, default=40, help="Validation rows on which precisions differ.")
    parser.add_argument("--batch_sizes", type=int, nargs="+", default=[1, 5, 15], help="Those that the peers try.")
    parser.add_argument("--bank_sizes", type=int, nargs="+", default=[100, 10_000])
    args = parser.parse_args()

    transformers.logging.disable_progress_bar()
    name = torch.cpu.get_capabilities().get("cpu_name", "an unnamed processor")
    print(f"{name}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads")
    print(", ".join(f"{library} {version(library)}" for library in LIBRARIES))
    print(f"Matrix products in float32: {product_rate():.0f} GFLOP/s", flush=True)
    for part in args.parts:
        print(f"\n## {part}\n", flush=True)
        for line in PARTS[part](args):
            print(line, flush=True)


main()
