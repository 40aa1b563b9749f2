import copy

import pytest
import torch
import transformers as tf

from hf_storal import ModelError, load_pipeline
from hf_storal.inference.engine import precision
from hf_storal.inference.engine.int8_linear import Int8Product
from tests.models.test_architectures import make
from tests.rows import choice_rows

pytestmark = pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="x86 only")

WIDE = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
T5 = {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4, "feed_forward_proj": "gated-gelu"}
MODELS = {
    "t5": (tf.AutoModelForSeq2SeqLM, T5, "tiny_t5", "likelihood"),
    "llama": (tf.AutoModelForCausalLM, WIDE | {"num_key_value_heads": 2}, "tiny_gpt2", "likelihood"),
    "gpt2": (tf.AutoModelForCausalLM, WIDE, "tiny_gpt2", "likelihood"),
    "bert": (tf.AutoModelForMaskedLM, WIDE | {"initializer_range": 0.1}, "tiny_bert", "embedding"),
    "electra": (tf.AutoModelForMaskedLM, WIDE | {"initializer_range": 0.1}, "tiny_bert", "likelihood"),
}


@pytest.fixture(autouse=True)
def every_layer(monkeypatch):
    monkeypatch.setattr(precision, "MIN_WEIGHTS", 1)


@torch.no_grad()
def test_a_product_survives_outliers_extremes_and_zeros():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 32), torch.randn(4, 256)
    layer.weight[:, 7] /= 100
    layer.weight[0] = 0
    layer.weight[0, ::64] = 1  # once rotated, as large as can be throughout, which would overflow 16 bits
    inputs[0, 7], inputs[1], inputs[2] = 100, layer.weight[0], 0
    exact = layer(inputs)
    precision.use_int8(layer)
    errors = (layer(inputs) - exact).norm(dim=1) / exact.norm(dim=1)
    assert (errors <= torch.tensor([0.2, 0.02, 0, 0.02])).all() and errors[3] > 0
    torch.testing.assert_close(layer(inputs.mul_(2))[3] - layer.bias, 2 * (exact[3] - layer.bias), atol=0.1, rtol=0)


@pytest.mark.parametrize("model_type", MODELS)
def test_scores_stay_close_to_float32_and_ignore_the_other_rows(model_type, request, tmp_path):
    auto, settings, like, scoring = MODELS[model_type]
    folder = make(tmp_path / "plain", auto, model_type, settings, request.getfixturevalue(like))
    stories, candidates = ([row[key] for row in choice_rows(6)] for key in ("story", "candidates"))
    exact = torch.cat(load_pipeline(folder, scoring).logits(stories, candidates))
    pipeline = load_pipeline(folder, scoring, precision="int8")
    assert any(isinstance(module, Int8Product) for module in pipeline.picker.engine.network.modules())
    together, alone = torch.cat(pipeline.logits(stories, candidates)), []
    assert 1e-4 < (together - exact).std() / exact.std() < 0.1
    for row in zip(stories, candidates, strict=True):
        pipeline.picker.forget_rows()
        alone += pipeline.logits(*zip(row, strict=True))
    torch.testing.assert_close(torch.cat(alone), together, rtol=0, atol=1e-5)
    copy.deepcopy(pipeline.picker.engine.network).save_pretrained(tmp_path / "saved")
    pipeline.picker.processor.save_pretrained(tmp_path / "saved")
    torch.testing.assert_close(torch.cat(load_pipeline(tmp_path / "saved").logits(stories, candidates)), exact)


def test_auto_never_takes_it_and_a_gpu_is_refused(tiny_t5):
    assert precision.settle_precision("auto", torch.device("cpu")) != "int8"
    with pytest.raises(ModelError, match="only on an x86 processor"):
        load_pipeline(tiny_t5, precision="int8", device="cuda")
