"""The fast path for any model. It reaches into the libraries, so it is applied here and never saved."""

from torch import nn

from hf_storal.inference.engine.cpu_linear import use_onednn
from hf_storal.inference.engine.t5_blocks import use_fused_gelu, use_lean_blocks


def speed_up(model: nn.Module) -> None:
    use_lean_blocks(model)
    use_fused_gelu(model)
    use_onednn(model)
