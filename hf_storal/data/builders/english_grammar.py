"""Just enough grammar to make ATOMIC's free-text tails agree with a subject."""

from pathlib import Path

VERBS = frozenset(Path(__file__).with_name("english_verbs.txt").read_text(encoding="utf-8").split())
DETERMINERS = frozenset(
    ["a", "an", "the", "his", "her", "their", "its", "your", "my", "some", "more", "less", "no", "another", "other", "this", "that", "these", "those", "all", "every"]
)
PREPOSITIONS = frozenset(["about", "after", "at", "before", "by", "for", "from", "in", "into", "near", "of", "off", "on", "out", "over", "to", "under", "with"])
# Finite forms that stay as they are after "he".
FINITE = frozenset(
    ["is", "was", "can", "could", "will", "would", "may", "might", "must", "should", "can't", "cannot", "couldn't", "won't", "isn't", "wasn't", "doesn't", "didn't", "hasn't", "ate", "became", "began", "blew", "bought", "broke", "brought", "built", "came", "caught", "chose", "did", "drank", "drove", "fell", "felt", "flew", "forgot", "found", "gave", "got", "grew", "had", "heard", "held", "kept", "knew", "left", "lost", "made", "met", "paid", "ran", "rode", "said", "sang", "sat", "saw", "sent", "slept", "sold", "spent", "spoke", "stood", "taught", "thought", "threw", "told", "took", "understood", "went", "woke", "won", "wore", "wrote"]
)
ADVERBS = frozenset(["also", "always", "never", "now", "then", "just", "still", "often", "not", "finally"])
_IRREGULAR = {"be": "is", "are": "is", "am": "is", "were": "was", "have": "has", "don't": "doesn't", "dont": "doesn't"}


def third_person(verb: str) -> str:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if verb.endswith("y") and verb[-2] not in "aeiou":
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")


def needs_agreement(word: str) -> bool:
    return word in VERBS or word in _IRREGULAR


BASE_FORMS = {third_person(verb): verb for verb in VERBS}
