"""The Trainer subclasses, their configs, objectives and fast path."""
