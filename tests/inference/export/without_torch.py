"""Use an exported folder as someone who has only onnxruntime, tokenizers and numpy would.

Run in that folder, it reads rows as JSON on stdin, and prints the README's output and then what it saw, as JSON.
"""

import json
import re
import sys
from pathlib import Path

sys.modules.update(dict.fromkeys(["torch", "transformers", "hf_storal", "onnx", "sentencepiece", "jinja2"]))
sys.path.insert(0, ".")

example = {}
exec(re.search(r"```python\n(.*?)```", Path("README.md").read_text("utf-8"), re.DOTALL)[1], example)
choose, rows = example["choose"], json.load(sys.stdin)
columns = [row["story"] for row in rows], [row["candidates"] for row in rows]
errors = []
for mistake in ({"story": " ", "candidates": ["a", "b"]}, {"story": "a", "candidates": ["a"]}, {"story": "a"}):
    try:
        choose([rows[0], mistake])
    except sys.modules["moral_choice"].ModelError as error:
        errors.append(str(error))
seen = {
    "inputs": choose.encode(*columns),
    "logits": choose.logits(*columns),
    "rankings": choose(rows),
    "errors": errors,
}
print(json.dumps(seen, default=lambda array: array.tolist()))
