"""STORAL's two choice tasks, built for every split of some stories with morals."""

import logging
import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from datasets import Dataset

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.bundled import LEXICONS
from hf_storal.data.tasks.antonyms import read_antonyms, swap_antonym
from hf_storal.data.tasks.lda import story_topics
from hf_storal.data.tasks.misleading import Pairs, misleading_candidates, refuse_absent
from hf_storal.data.tasks.topics import topics
from hf_storal.errors import UserError
from hf_storal.store.digests import own_of
from hf_storal.text.retellings import retelling_groups
from hf_storal.text.words import detect_language, normalize

logger = logging.getLogger(__name__)

_CPT_NEGATIVES = 4
_MAX_DRAWS = 500  # for one story, so that morals which are all alike cost linear time

Item = tuple[dict[str, str], list[str]]  # a pair, and its wrong candidates


def split_pairs(pairs: Dataset, seed: int) -> dict[str, Dataset]:
    """Train, validation and test at 8:1:1, with all tellings of one story in the same split."""
    members = defaultdict(list)
    for index, group in enumerate(retelling_groups(pairs["story"][:]) if len(pairs) else []):
        members[group].append(index)
    groups = list(members.values())
    if len(groups) < 3:
        raise UserError(f"{len(groups)} different stories are too few to split into train, validation and test")
    random.Random(seed).shuffle(groups)
    # In a small file a tenth would leave a story fewer than four other morals to be set against.
    share = max(round(len(pairs) / 10), min(_CPT_NEGATIVES + 1, len(pairs) // 4), 1)
    held_out = {name: _take(groups, share) for name in ("validation", "test")}
    splits = {"train": [index for group in groups for index in group], **held_out}
    return {name: pairs.select(sorted(indices)) for name, indices in splits.items()}


def build_cpt(
    pairs: Dataset,
    seed: int,
    lda: Mapping[str, int] | None = None,
    misleading: Sequence[str] = (),
    antonyms: str | None = None,
) -> Dataset:
    """Each story with its moral and four unrelated morals of other stories in `pairs`, in the same language.

    With `lda`, each story's topic, those are morals of stories in other topics. A candidate of each `misleading` kind
    takes the place of one, and a story that can have none of those kinds gives no item.
    """
    rows, rng = pairs.to_list(), random.Random(seed)
    languages = [moral_language(row["moral"], row["story"]) for row in rows]
    dealt, tempting = {}, {}
    for language in dict.fromkeys(languages):
        own = [row for row, its in zip(rows, languages, strict=True) if its == language]
        stories, morals = [row["story"] for row in own], [row["moral"] for row in own]
        about = _telling_topics(morals) if lda is None or misleading else []
        kept_apart = about if lda is None else [_lda_topics(row, lda) for row in own]
        dealt[language] = _deal_negatives(stories, morals, kept_apart, rng)
        if misleading:
            alike = Pairs(stories, morals, about, language, antonyms, random.Random(seed))
            tempting[language] = iter(misleading_candidates(alike, misleading))
    negatives = [next(dealt[language]) for language in languages]
    if misleading:
        negatives = _with_misleading(negatives, [next(tempting[language]) for language in languages], misleading)
    items = [item for item in zip(rows, negatives, strict=True) if item[1]]
    if not items:
        raise UserError(f"cannot build CPT from {len(pairs)} pairs: no two of them have morals on unrelated topics")
    if short := sum(len(wrong) < _CPT_NEGATIVES for wrong in negatives if wrong or not misleading):
        message = "CPT: too few unrelated morals for %d of %d stories; %d have fewer than five candidates, %d no item"
        fewer = sum(len(wrong) < _CPT_NEGATIVES for _, wrong in items)
        logger.warning(message, short, len(pairs), fewer, short - fewer)
    return _choice_rows(items, rng)


def moral_language(moral: str, story: str) -> str:
    """A candidate in another language than the rest would give itself away."""
    return detect_language([moral if any(map(str.isalpha, moral)) else story])


def build_pref(pairs: Dataset, seed: int, antonyms: str | Path | None = None) -> Dataset:
    """Each story with its moral and that moral with one word swapped. A moral with no such word gives no item."""
    lexicon = read_antonyms(antonyms or LEXICONS / f"antonyms_{detect_language(pairs['moral'])}.tsv")
    rng = random.Random(seed)
    items = [(row, [opposite]) for row in pairs.to_list() if (opposite := swap_antonym(row["moral"], lexicon, rng))]
    source = antonyms or "the bundled lexicon"
    if not items:
        raise UserError(f"cannot build PREF: none of {len(pairs)} morals has a word in {source}; see --antonyms")
    if len(items) < len(pairs):
        logger.info("PREF: %d of %d morals have no word in %s", len(pairs) - len(items), len(pairs), source)
    return _choice_rows(items, rng)


def _take(groups: list[list[int]], share: int) -> list[int]:
    """Remove whole groups that hold about `share` rows, leaving at least one group for each later split."""
    taken: list[int] = []
    for position in reversed(range(len(groups))):
        if len(taken) + len(groups[position]) <= share and (len(groups) > 2 or not taken):
            taken += groups.pop(position)
    return taken or groups.pop(min(range(len(groups)), key=lambda position: len(groups[position])))


def _with_misleading(negatives: list[list[str]], found: list[dict[str, str]], kinds: Sequence[str]) -> list[list[str]]:
    refuse_absent(kinds, found)
    for kind in dict.fromkeys(kinds):
        if lacking := sum(kind not in texts for texts in found):
            logger.warning(
                "CPT: %d of %d stories have no misleading candidate of the kind %s", lacking, len(found), kind
            )
    return [
        list({normalize(text): text for text in [*texts.values(), *wrong]}.values())[:_CPT_NEGATIVES] if texts else []
        for wrong, texts in zip(negatives, found, strict=True)
    ]


def _lda_topics(pair: Mapping[str, str], lda: Mapping[str, int]) -> frozenset[str]:
    """With the moral itself, which stories in two topics may share."""
    return frozenset({f"#{lda[pair['story']]}", f"={normalize(pair['moral'])}"})


def _deal_negatives(
    stories: Sequence[str], morals: Sequence[str], about: Sequence[frozenset[str]], rng: random.Random
) -> Iterator[list[str]]:
    """Deal morals like cards, so that each is wrong about equally often and its frequency is no clue."""
    keys = [normalize(moral) for moral in morals]
    groups = retelling_groups(stories)
    # A retelling's moral fits the story too, whatever its words.
    group_topics: dict[int, set[str]] = defaultdict(set)
    for group, moral_topics in zip(groups, about, strict=True):
        group_topics[group] |= moral_topics
    deck: deque[int] = deque()
    for group in groups:
        chosen: dict[str, str] = {}
        passed = []
        for _ in range(min(_MAX_DRAWS, len(deck) + len(morals))):
            if not deck:
                deck.extend(rng.sample(range(len(morals)), len(morals)))
            card = deck.popleft()
            if keys[card] in chosen or not about[card].isdisjoint(group_topics[group]):
                passed.append(card)
                continue
            chosen[keys[card]] = morals[card]
            if len(chosen) == _CPT_NEGATIVES:
                break
        deck.extendleft(passed[: _MAX_DRAWS // 10])  # they are offered first to the next story
        yield list(chosen.values())


def _telling_topics(morals: Sequence[str]) -> list[frozenset[str]]:
    """Each moral's topics, less the words of a formula that they all share, such as "The lesson is"."""
    about = [topics(moral) for moral in morals]
    if len(set(about)) <= _CPT_NEGATIVES:
        return about
    formula = {
        topic for topic, uses in Counter(topic for each in about for topic in each).items() if uses == len(about)
    }
    if shared := sorted(topic for topic in formula if not topic.startswith("#")):
        logger.warning("CPT: every moral has %s, so that is not taken as a shared topic", ", ".join(shared))
    return [each - formula for each in about]


def _choice_rows(items: Sequence[Item], rng: random.Random) -> Dataset:
    """Put the right answer in every position equally often, in random order."""
    turns: dict[int, Iterator[int]] = defaultdict(lambda: count(rng.randrange(60)))
    rows = {}
    for index in rng.sample(range(len(items)), len(items)):
        pair, wrong = items[index]
        wrong = rng.sample(wrong, len(wrong))
        label = next(turns[len(wrong)]) % (len(wrong) + 1)
        candidates = [*wrong[:label], pair["moral"], *wrong[label:]]
        rows[index] = {"story": pair["story"], "candidates": candidates, "label": label, **own_of(pair)}
    return Dataset.from_list([rows[index] for index in range(len(items))])


def describe_rule(source: SourceArguments) -> str:
    """For a credit: how CPT's wrong candidates differ from the usual ones, if they do."""
    count = f", of {source.lda_topics}" if source.lda_topics else ""
    lda = f" The wrong morals are those of stories in other LDA topics{count}." if source.negatives == "lda" else ""
    kinds = ", ".join(sorted(set(source.misleading or ())))
    return lda + (f" Some wrong candidates are made to mislead, of these kinds: {kinds}." if kinds else "")


class TooFewPairs(UserError):
    """The pairs are sound, but a split of them gives no item of a task."""


def in_splits(pairs: dict[str, Dataset], seed: int, where: str) -> dict[str, Dataset]:
    """Given splits stay as they are. Training pairs alone are split 8:1:1."""
    try:
        return split_pairs(pairs["train"], seed) if list(pairs) == ["train"] else pairs
    except UserError as error:
        raise error.at(where) from None


def right_answers(choices: Dataset) -> Dataset:
    """The pairs that choice rows were made from."""
    pairs = [{"story": row["story"], "moral": row["candidates"][row["label"]], **own_of(row)} for row in choices]
    return Dataset.from_list(pairs)


def check_lexicon(source: SourceArguments, task: str) -> None:
    if source.uses_antonyms(task) and source.antonyms:
        read_antonyms(source.antonyms)


def build_task(
    pairs: Mapping[str, Dataset], task: str, source: SourceArguments, where: str, beside: Sequence[Dataset] = ()
) -> tuple[dict[str, Dataset], dict[str, int]]:
    """The rows by split, and the count of pairs that gave none. `beside` holds any splits that are built apart."""
    check_lexicon(source, task)  # a bad one is not the pairs' fault
    lda = None
    if task == "cpt" and source.negatives == "lda":  # of all the splits together, as in STORAL
        stories = (story for rows in (*pairs.values(), *beside) for story in rows["story"][:])
        lda = story_topics(stories, source.build_seed, source.lda_topics)
    splits = {}
    for split, rows in pairs.items():
        try:
            if task == "cpt":
                splits[split] = build_cpt(rows, source.build_seed, lda, source.misleading or (), source.antonyms)
            else:
                splits[split] = build_pref(rows, source.build_seed, source.antonyms)
        except UserError as error:
            raise TooFewPairs(error.cause, file=f"{where}, {split} split") from None
    skipped = sum(map(len, pairs.values())) - sum(map(len, splits.values()))
    cause = (
        "no_antonym" if task == "pref" else "no_misleading_candidate" if source.misleading else "no_unrelated_morals"
    )
    return splits, {cause: skipped} if skipped else {}
