"""`python -m benchmarks.cascade` fits `medium`'s cascades on its kept validation predictions, and tests them.

`small` is its cheap members, fitted on the same rows, so no model needs to run.
"""

import numpy as np

from benchmarks.results_chart import ROOT
from hf_storal.evaluation.predictions import predictions_path, read_predictions
from hf_storal.evaluation.statistics import wilson_interval
from hf_storal.inference.open import bundled_blends
from hf_storal.inference.pickers.blend_record import USUAL_CANDIDATES, Cascade
from hf_storal.stages.blend_fitting import fit_gate, fit_threshold
from hf_storal.stages.kinds.blend import BlendConfig

TEST_SETS = {"en": {"epic": "ePiC", "storal": "STORAL-EN"}, "zh": {"chengyu": "idioms", "aesop": "Chinese Aesop"}}


def kept(test_set, split):
    """The confidences of `small` and of `medium`, and whether each is right."""
    folders = (ROOT / f"results/defaults/{name}-{test_set}" for name in ("small", "default"))
    both = [read_predictions(predictions_path(folder, split)) for folder in folders]
    assert [row["id"] for row in both[0]] == [row["id"] for row in both[1]]
    confidences = np.array([[row["confidence"] for row in rows] for rows in both])
    return confidences, np.array([[row["prediction"] == row["label"] for row in rows] for rows in both])


def through(cascade, confidences, are_right):
    is_settled = cascade.settles(confidences[0], USUAL_CANDIDATES)
    return is_settled, np.where(is_settled, *confidences), np.where(is_settled, *are_right)


def fitted(language):
    cheap = {member.describe(): member.weight for member in bundled_blends("small")[language].members}
    weights = [cheap.get(member.describe(), 0.0) for member in bundled_blends("medium")[language].members]
    confidences, are_right = kept(next(iter(TEST_SETS[language])), "validation")  # a language's sets share these
    gate = round(fit_gate(confidences[0], *are_right, BlendConfig.cascade_loss), 4)
    _, confidence, is_right = through(Cascade(weights, gate), confidences, are_right)
    return Cascade(weights, gate, round(fit_threshold(confidence, is_right, BlendConfig.target_accuracy), 4))


def table():
    lines = ["| test rows | every member | cascade | difference | rows that need the costly members (%) "]
    lines = [lines[0] + "| rows not `unsure` (%) | accuracy on those |", "|---" * 7 + "|"]
    for language, test_sets in TEST_SETS.items():
        cascade = fitted(language)
        for test_set, name in test_sets.items():
            confidences, are_right = kept(test_set, "test")
            is_settled, confidence, is_right = through(cascade, confidences, are_right)
            gaps, is_sure = 100 * (is_right.astype(int) - are_right[1]), confidence >= cascade.threshold
            low, high = wilson_interval(is_right.mean(), len(is_right))
            cells = [
                f"{name}, {len(gaps)}",
                f"{100 * are_right[1].mean():.1f}",
                f"{100 * is_right.mean():.1f} ({100 * low:.1f} to {100 * high:.1f})",
                f"{gaps.mean():+.1f} ± {1.96 * gaps.std(ddof=1) / len(gaps) ** 0.5:.1f}",
                f"{100 * (1 - is_settled.mean()):.0f}",
                f"{100 * is_sure.mean():.0f}",
                f"{100 * is_right[is_sure].mean():.1f}",
            ]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(*(f"{language}: {fitted(language)}" for language in TEST_SETS), "", table(), sep="\n")
