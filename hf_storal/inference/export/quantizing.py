"""A graph's matrices in 8 bits, with a scale for each block of 32 values.

ONNX Runtime's `quantize_dynamic` has one scale for a whole batch of states, so a score would depend on the rows beside
it. Its block quantizer leaves out embeddings and `Gemm`, and quantizes a weight again for each of its uses.
"""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

BLOCK = 32
ZERO, LEVELS = 128, 127
CONTRIB = "com.microsoft"
INT8_PRODUCTS = 4  # MatMulNBits' accuracy_level


def in_blocks(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[rows, blocks, BLOCK] bytes, and [rows, blocks] scales."""
    blocks = matrix.reshape(len(matrix), -1, BLOCK)
    scales = np.maximum(np.abs(blocks).max(-1) / LEVELS, np.finfo(np.float32).tiny)
    return (np.rint(blocks / scales[..., None]) + ZERO).astype(np.uint8), scales


def quantize(model: onnx.ModelProto) -> None:
    graph = model.graph
    weights = {weight.name: weight for weight in graph.initializer}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in weights:  # how the tracer shares a weight
            weights[node.output[0]] = weights[node.input[0]]
    made: dict[str, onnx.TensorProto] = {}

    def quantized(weight: onnx.TensorProto, use: str) -> list[str]:
        names = [f"{weight.name}.{use}.{part}" for part in ("int8", "scales")]
        if names[0] not in made:
            matrix = numpy_helper.to_array(weight)
            values, scales = in_blocks(matrix.T if use == "columns" else matrix)
            parts = values.reshape(matrix.shape) if use == "table" else values, scales
            made.update({name: numpy_helper.from_array(part, name) for name, part in zip(names, parts, strict=True)})
        return names

    def replacement(node: onnx.NodeProto) -> list[onnx.NodeProto]:
        settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        is_lookup = node.op_type == "Gather" and not settings.get("axis")
        is_product = node.op_type in ("MatMul", "Gemm") and not settings.get("transA")
        weight = weights.get(node.input[0 if is_lookup else 1]) if is_lookup or is_product else None
        # A narrow one, such as a head, gains nothing and decides the result.
        if not weight or weight.data_type != weight.FLOAT or len(weight.dims) != 2 or min(weight.dims) < BLOCK:
            return [node]
        is_by_rows = is_lookup or settings.get("transB")
        outputs, inputs = weight.dims if is_by_rows else weight.dims[::-1]
        if inputs % BLOCK or {settings.get("alpha", 1), settings.get("beta", 1)} != {1}:
            return [node]
        common: dict[str, Any] = {"domain": CONTRIB, "bits": 8, "block_size": BLOCK}
        if is_lookup:
            table, scales = quantized(weight, "table")
            return [helper.make_node("GatherBlockQuantized", [table, node.input[1], scales], node.output, **common)]
        factors, bias = [node.input[0], *quantized(weight, "rows" if is_by_rows else "columns")], node.input[2:]
        product = [f"{node.output[0]}.product"] if bias else node.output
        sizes: dict[str, Any] = {"K": inputs, "N": outputs, "accuracy_level": INT8_PRODUCTS}
        nodes = [helper.make_node("MatMulNBits", factors, product, **sizes, **common)]
        return nodes + ([helper.make_node("Add", [*product, *bias], node.output)] if bias else [])

    nodes = [new for node in graph.node for new in replacement(node)]
    used = {name for node in nodes for name in node.input}
    nodes = [node for node in nodes if node.output[0] in used or node.output[0] not in weights]
    used = {name for node in nodes for name in node.input}
    kept = [weight for weight in graph.initializer if weight.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, [*kept, *made.values()]))
    model.opset_import.append(helper.make_opsetid(CONTRIB, 1))
