"""Speed and memory, measured side by side with stock transformers. See docs/results.md."""
