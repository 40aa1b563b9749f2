import pytest

from benchmarks import gpu_check
from hf_storal.models import FAMILIES
from hf_storal.training.stage_trainer import StageTrainer


def test_every_family_has_a_real_size():
    assert gpu_check.REAL_SIZES.keys() == FAMILIES.keys()


@pytest.mark.parametrize("scale", [1, 1.01])
def test_the_check_passes_only_with_the_right_gradients(scale, monkeypatch, capsys):
    monkeypatch.setattr(StageTrainer, "mean_loss", lambda _, model, batch: scale * model(**batch).loss)
    assert gpu_check.main(["--tiny", "--families", "causal"]) == (scale != 1)
    assert ("DIFFERS" in capsys.readouterr().out) == (scale != 1)
