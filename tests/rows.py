"""Small sets of rows from the bundled sample, and ways to compare checkpoints."""

import json

import torch
from safetensors.torch import load_file

from hf_storal.data.bundled import sample_pairs


def choice_rows(count, language="en", start=0):
    """Stories of different lengths, with two to five candidates."""
    pairs, rows = sample_pairs(language), []
    for index in range(start, start + count):
        size = 2 + index % 4
        label = index % size
        candidates = [pairs[(index + 7 * (place - label)) % len(pairs)]["moral"] for place in range(size)]
        rows.append({"story": pairs[index]["story"][: 40 + 53 * (index % 5)], "candidates": candidates, "label": label})
    return rows


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def weights(folder):
    return load_file(folder / "model.safetensors")


def assert_same_weights(one, other, tolerance=0.0):
    torch.testing.assert_close(weights(one), weights(other), rtol=0, atol=tolerance)
