"""What an exported folder holds."""

GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "model.onnx.data"
TOKENIZER_FILE = "tokenizer.json"
MODULE_FILE = "moral_choice.py"
CODE_FOLDER = "code"
SETTINGS_FILE = "onnx_export.json"
