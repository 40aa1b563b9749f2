"""Rows of both writing tasks."""

from hf_storal.data.bundled import sample_pairs


def moral_row(story, moral):
    return {"source": story, "target": moral, "story": story, "moral": moral}


def story_row(story, moral, outline=()):
    source = " # ".join([moral, "Once.", *outline])
    return moral_row(story, moral) | {"source": source, "target": story, "beginning": "Once.", "outline": list(outline)}


def fables(language, start, stop, make=moral_row):
    return [make(pair["story"], pair["moral"]) for pair in sample_pairs(language)[start:stop]]


def numbered(n, make=moral_row):
    """Each story shares one word with its own moral, and none with another."""
    return [make(f"The beast{i} ran home.", f"Trust no beast{i} at night.") for i in range(n)]


def targets(rows):
    return [row["target"] for row in rows]
