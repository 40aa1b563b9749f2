"""Writing a story's moral, or a moral's story."""

from hf_storal.inference.writer.pipeline import CannotWrite, MoralWritingPipeline, load_writer

__all__ = ["CannotWrite", "MoralWritingPipeline", "load_writer"]
