"""Reading any checkpoint, from a folder or the Hub."""
