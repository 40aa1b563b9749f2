"""Inference beside its peers; see docs/results.md.

The aims: 4 times the harness's rows a second, 7 times in int8 or bfloat16, and 60% of the machine's product rate; no
slower than sentence-transformers; at most a point lost to a precision; a cascade in half the time; and 10,000 morals in
twice the time of 100. The harness gets our token ids, so tokenizing counts only against us.
"""
