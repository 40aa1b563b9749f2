"""Writing a story's moral, or a moral's story."""

from hf_storal.inference.writer.generator import CannotWrite
from hf_storal.inference.writer.open import load_writer
from hf_storal.inference.writer.pipeline import MoralWritingPipeline

__all__ = ["CannotWrite", "MoralWritingPipeline", "load_writer"]
