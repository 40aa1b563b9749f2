import subprocess
import sys
from pathlib import Path

import pytest

from hf_storal import load_pipeline

USE = """
import sys
from transformers import AutoConfig, AutoModel, AutoProcessor, pipeline
folder = sys.argv[1]
made = [auto.from_pretrained(folder) for auto in (AutoConfig, AutoModel, AutoProcessor)]
made.append(pipeline("moral-choice", model=made[1], processor=made[2]))
assert all(type(thing).__module__.startswith("hf_storal.models.") for thing in made), made
assert hf_storal.models.T5ForMoralChoice is hf_storal.T5ForMoralChoice
"""
STARTS = {
    "transformers first": "import transformers, hf_storal.errors",
    # datasets looks for transformers without importing it, and peft imports it while half imported itself.
    "ours first": "import sys, hf_storal.errors, datasets; assert 'transformers' not in sys.modules; import peft",
}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_the_auto_classes_know_ours_in_either_order(start, tiny_t5, tmp_path):
    pipeline = load_pipeline(tiny_t5, "likelihood")
    pipeline.picker.engine.network.save_pretrained(tmp_path)
    pipeline.picker.processor.save_pretrained(tmp_path)
    done = subprocess.run(
        [sys.executable, "-c", start + USE, tmp_path],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
