"""A model behind an OpenAI-compatible chat server: `http://host:8000/v1`, or `http://host:8000/v1#NAME`."""
