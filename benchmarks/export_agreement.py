"""How closely exported folders follow their models: `python -m benchmarks.export_agreement [FILE]`"""

import argparse
import tempfile
from pathlib import Path

import torch

from hf_storal import export_onnx, load_pipeline, read_choices
from hf_storal.inference.export.exporting import PRECISIONS
from hf_storal.models.ranking import pick

MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": "embedding",
    "google/flan-t5-small": "likelihood",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "likelihood",
}


def picks(candidates, logits):
    return torch.tensor([pick(texts, row.tolist()) for texts, row in zip(candidates, logits, strict=True)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default="../shared/data/epic/valid.jsonl")
    parser.add_argument("--rows", type=int, default=50)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    args = parser.parse_args()
    rows = read_choices(args.file)[: args.rows]
    stories, candidates = rows["story"], rows["candidates"]
    print("| model | scoring | precision | largest logit difference | mean | equal picks | folder |")
    print("|---|---|---|---|---|---|---|")
    for model in args.models:
        scoring = MODELS[model]
        ours = load_pipeline(model, scoring, device="cpu", precision="float32").logits(stories, candidates)
        for precision in PRECISIONS:
            with tempfile.TemporaryDirectory() as folder:
                export_onnx(model, folder, scoring, precision=precision)
                theirs = load_pipeline(folder).logits(stories, candidates)
                megabytes = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6
            gaps = (torch.cat(theirs) - torch.cat(ours)).abs()
            equal = int((picks(candidates, theirs) == picks(candidates, ours)).sum())
            cells = [model.partition("/")[2], f"`{scoring}`", precision, f"{gaps.max():.2g}", f"{gaps.mean():.2g}"]
            cells += [f"{equal} of {len(ours)}", f"{megabytes:.0f} MB"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
