import json

import numpy as np
import pytest

from hf_storal.errors import UserError
from hf_storal.evaluation.banks import bank_metrics


@pytest.mark.parametrize("container", [list, np.array])
def test_ranks_become_shares_with_intervals(container):
    expected = {
        "n": 4,
        "bank_size": 20,
        "top_1": 0.25,
        "top_1_ci_low": 0.0456,
        "top_1_ci_high": 0.6994,
        "top_5": 0.75,
        "top_5_ci_low": 0.3006,
        "top_5_ci_high": 0.9544,
        "mean_reciprocal_rank": (1 + 0.5 + 0.2 + 0.1) / 4,
    }
    assert json.loads(json.dumps(bank_metrics(container([1, 2, 5, 10]), 20))) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("ranks", "error"), [([], UserError), ([0, 1], ValueError), ([21], ValueError)])
def test_no_ranks_and_ranks_outside_the_bank_are_refused(ranks, error):
    with pytest.raises(error):
        bank_metrics(ranks, 20)
