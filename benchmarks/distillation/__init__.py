"""MiniLM students of stories alone, beside themselves untrained or trained on true morals, and their teacher."""
