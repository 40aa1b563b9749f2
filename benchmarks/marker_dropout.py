"""`python -m benchmarks.marker_dropout ROWS MODEL...` measures how far dropout moves `marker`'s untrained scores.

Both figures are standard deviations over a row's candidates, averaged over the file's first short rows.
"""

import sys
import tempfile

import torch
from datasets import Dataset

from hf_storal import ChoiceConfig, ChoiceTrainer, read_choices

ROWS, MOST_WORDS, RATE, SEED = 16, 110, 0.1, 42


@torch.no_grad()
def spread_and_noise(model: str, rows: Dataset, rate: float = RATE) -> tuple[float, float]:
    """Of the scores without dropout, and of the change that it makes to them."""
    with tempfile.TemporaryDirectory() as folder:
        trainer = ChoiceTrainer(model, ChoiceConfig(folder, scoring="marker", dropout=rate, seed=SEED), rows)
    batches = [trainer.processor(row["story"], row["candidates"]) for row in rows]
    still, noisy = (
        torch.cat([trainer.model.train(drops)(**batch).logits for batch in batches]) for drops in (False, True)
    )
    return still.std(1).mean().item(), (noisy - still).std(1).mean().item()


if __name__ == "__main__":
    short = read_choices(sys.argv[1]).filter(lambda row: len(row["story"].split()) < MOST_WORDS).take(ROWS)
    print("| model | spread of the scores | change by dropout |\n|---|---|---|")
    for name in sys.argv[2:]:
        print("| {} | {:.2f} | {:.2f} |".format(name, *spread_and_noise(name, short)), flush=True)
