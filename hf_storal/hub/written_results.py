"""How the scores of written text are keyed and named."""

WRITING_CONTROLS = ("nearest", "fixed")
PAIRED_SCORES = ("bleu_2", "matching")  # those that are tested against the controls and a baseline


def score_key(name: str, control: str = "") -> str:
    return f"{control}_{name}" if control else name
