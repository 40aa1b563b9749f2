"""Using a model: opening any checkpoint, and making it fast."""
