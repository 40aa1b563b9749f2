"""A choice model's forward pass as an ONNX file."""

import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from hf_storal.inference.export.folder import GRAPH_FILE, WEIGHTS_FILE

OPSET = 18
MAX_INLINE_BYTES = 1_900_000_000  # protobuf's limit is 2 GiB, which the nodes count towards


class Traced(nn.Module):
    """The tracer wants tensors in a row, not by name."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        torch._C._jit_set_onnx_log_enabled(False)  # the exporter turns it on, and a failure would print the whole graph
        return tuple(self.model.scorer.graph_outputs(self.model, **dict(zip(self.names, values, strict=True))).values())


@torch.no_grad()
def trace(model: Any, batch: dict[str, Tensor], scratch: Path) -> onnx.ModelProto:
    """By the TorchScript tracer, which is many times quicker than torch.export, and takes shapes that depend on values.

    It silently keeps as a constant whatever Python decided from a tensor, so its graph must be checked on other rows.
    """
    outputs = model.scorer.graph_outputs(model, **batch)
    axes = {
        name: {axis: f"{name}_{axis}" if axis else "rows" for axis in range(values.ndim)}
        for name, values in (batch | outputs).items()
    }
    # Past 2 GB it writes a file for each weight.
    with tempfile.TemporaryDirectory(dir=scratch) as folder, warnings.catch_warnings(action="ignore"):
        path = str(Path(folder, GRAPH_FILE))
        torch.onnx.export(
            Traced(model, list(batch)).eval(),
            tuple(batch.values()),
            path,
            input_names=list(batch),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
        return onnx.load(path)


def save(graph: onnx.ModelProto, folder: Path) -> None:
    """Large weights leave `graph` for a file of their own."""
    (folder / WEIGHTS_FILE).unlink(missing_ok=True)  # onnx would append to it
    is_large = sum(len(weight.raw_data) for weight in graph.graph.initializer) > MAX_INLINE_BYTES
    onnx.save(graph, folder / GRAPH_FILE, save_as_external_data=is_large, location=WEIGHTS_FILE)
    if is_large:
        shutil.copymode(folder / GRAPH_FILE, folder / WEIGHTS_FILE)  # onnx lets only its owner read it
