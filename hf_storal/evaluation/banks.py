"""How near the top of a bank each story's own moral comes."""

from collections.abc import Sequence
from statistics import fmean

from hf_storal.errors import UserError
from hf_storal.evaluation.statistics import wilson_interval

CUTOFFS = (1, 5)


def bank_metrics(ranks: Sequence[int], bank_size: int) -> dict[str, float]:
    """Top-1 and top-5 with their Wilson intervals, and mean reciprocal rank. Ranks count from 1."""
    if not len(ranks):
        raise UserError("no stories with a moral of their own to rank")
    if not 1 <= min(ranks) <= max(ranks) <= bank_size:
        raise ValueError(f"ranks must be from 1 to the bank's size, {bank_size}, not {min(ranks)} to {max(ranks)}")
    metrics: dict[str, float] = {"n": len(ranks), "bank_size": bank_size}
    for cutoff in CUTOFFS:
        share = fmean(rank <= cutoff for rank in ranks)
        low, high = wilson_interval(share, len(ranks))
        metrics |= {f"top_{cutoff}": share, f"top_{cutoff}_ci_low": low, f"top_{cutoff}_ci_high": high}
    return metrics | {"mean_reciprocal_rank": fmean(1 / rank for rank in ranks)}
