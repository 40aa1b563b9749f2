"""One loaded network, and all that makes it fast."""
