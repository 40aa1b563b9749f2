"""STORAL's rule for CPT: a wrong moral is that of a story in another topic of an LDA model."""

from collections.abc import Iterable

from hf_storal.text.words import content_words, detect_language

STORAL_TOPICS = {"en": 24, "zh": 40}
# How a credit ends when a paper's figures may stand beside those on these rows.
SAME_RULE = (
    "The wrong candidates are rebuilt by hf-storal: by the same rule as the published ones, but not the same rows."
)


def story_topics(stories: Iterable[str], seed: int, count: int | None = None) -> dict[str, int]:
    """Each story's likeliest topic, by one model for each language. `count` is by default STORAL's."""
    by_language: dict[str, list[str]] = {}
    for story in sorted(set(stories)):  # so that their order changes nothing
        by_language.setdefault(detect_language([story]), []).append(story)
    return {
        story: topic
        for language, own in by_language.items()
        for story, topic in zip(own, _likeliest(own, count or STORAL_TOPICS[language], seed), strict=True)
    }


def _likeliest(stories: list[str], count: int, seed: int) -> list[int]:
    # Slow to import, and reading any file of rows leads here.
    from sklearn.decomposition import LatentDirichletAllocation
    from sklearn.feature_extraction.text import CountVectorizer

    counts = CountVectorizer(analyzer=lambda story: content_words(story) or [story]).fit_transform(stories)
    model = LatentDirichletAllocation(min(count, len(stories)), learning_method="batch", random_state=seed % 2**32)
    return list(map(int, model.fit_transform(counts).argmax(axis=1)))
