"""Whether one model gives the same picks through `llama-server` as in this process, on a file's shortest rows.

python -m benchmarks.server_agreement DATA/epic/test.jsonl
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import torch

from benchmarks.llama_cpp import serving, write_gguf
from hf_storal import Question, Scores, read_choices
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.picker import score_each
from hf_storal.models.layouts import Row
from hf_storal.models.scorer_options import lettered_order


def letter_of(question, scores):
    order = lettered_order(Row(question.story, question.candidates))
    return ascii_uppercase[order.index(int(scores.logits.argmax()))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--pre_tokenizer", default="smollm")
    parser.add_argument("--rows", type=int, default=50)
    args = parser.parse_args()
    rows = sorted(read_choices(args.file), key=lambda row: len(row["story"]))[: args.rows]
    questions = list(map(Question.of, rows))
    with tempfile.TemporaryDirectory() as folder:
        file = write_gguf(args.model, Path(folder, "model.gguf"), args.pre_tokenizer)
        with serving(file, "--ctx-size", 2048, "--threads", torch.get_num_threads()) as address:
            served = score_each(open_picker(address), questions)
    local = score_each(open_picker(args.model, "options"), questions)
    answered = {at: each for at, each in enumerate(served) if isinstance(each, Scores)}
    gaps = [np.abs(np.subtract(each.probabilities, local[at].probabilities)).max() for at, each in answered.items()]
    same = [at for at, each in answered.items() if each.logits.argmax() == local[at].logits.argmax()]
    report = {
        "model": args.model,
        "rows": len(rows),
        "same_picks": len(same),
        "letters_picked": Counter(map(letter_of, questions, local)),
        "with_confidence": sum(each.has_confidence for each in answered.values()),
        "median_gap_in_probability": float(np.median(gaps)) if gaps else None,
        "largest_gap_in_probability": float(max(gaps)) if gaps else None,
        "right_in_process": sum(
            int(each.logits.argmax()) == row["label"] for each, row in zip(local, rows, strict=True)
        ),
        "other_picks": [[answered[at].probabilities, local[at].probabilities] for at in answered if at not in same],
        "errors": [each.cause for each in served if not isinstance(each, Scores)],
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
