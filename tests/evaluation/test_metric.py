from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hf_storal.evaluation.metric import ChoiceAccuracy, accuracy_with_interval


def test_metric_gathers_batches(tmp_path):
    metric = ChoiceAccuracy(cache_dir=str(tmp_path))
    metric.add_batch(predictions=[0, 1, 4], references=[0, 1, 2])
    metric.add(prediction=3, reference=3)
    assert metric.compute() == pytest.approx(
        {"accuracy": 0.75, "ci_low": 0.30064, "ci_high": 0.95441, "n": 4}, abs=1e-5
    )


def test_simultaneous_calls_keep_their_rows_apart():
    def measure(right):
        return accuracy_with_interval(np.arange(8), np.where(np.arange(8) < right, np.arange(8), 9))["accuracy"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(measure, range(9))) == [right / 8 for right in range(9)]
