"""A model as an ONNX graph, in a folder that runs without torch."""
