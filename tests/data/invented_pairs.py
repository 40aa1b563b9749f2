"""Seeded nonsense stories that have nothing in common unless a test gives them something."""

import random


def invented_texts(count, length, seed=0):
    rng = random.Random(seed)
    return [" ".join("".join(rng.choices("bcfhjkmpqvwxz", k=7)) for _ in range(length)) for _ in range(count)]


def invented_pairs(count):
    stories, morals = invented_texts(count, 40), invented_texts(count, 4, seed=1)
    return [{"story": story, "moral": moral} for story, moral in zip(stories, morals, strict=True)]
