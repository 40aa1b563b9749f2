from statistics import fmean

from datasets import Dataset

from hf_storal import ChoiceConfig, ChoiceTrainer
from hf_storal.data.bundled import sample_pairs
from hf_storal.data.tasks.cpt_and_pref import build_cpt, build_pref
from hf_storal.data.tasks.topics import topics
from hf_storal.text.words import detect_language

PAIRS = Dataset.from_list(sample_pairs("en"))


def redrawn(model, rows, folder, hard=0):
    args = ChoiceConfig(str(folder), fresh_negatives=True, hard_negatives=hard)
    return ChoiceTrainer(model, args, rows).train_dataset


def test_negatives_are_fresh_unrelated_and_from_the_training_rows_alone(tiny_t5, tmp_path):
    rows = build_cpt(PAIRS, 0).select(range(60))  # their own negatives include the other forty stories' morals
    examples, morals = redrawn(tiny_t5, rows, tmp_path), [row["candidates"][row["label"]] for row in rows]
    for index, moral in enumerate(morals):
        candidates, label = examples.candidates(index, 0)
        assert examples.candidates(index, 0) == (candidates, label) != examples.candidates(index, 1)
        assert examples.example(index, 0)["labels"] == label
        assert len(set(candidates)) == 5 and set(candidates) <= set(morals) and candidates.pop(label) == moral
        assert all(topics(moral).isdisjoint(topics(other)) for other in candidates)
    assert {examples.candidates(0, epoch)[1] for epoch in range(40)} == set(range(5))


def test_hard_negatives_share_more_words_with_the_story(tiny_t5, tmp_path):
    rows = build_cpt(PAIRS, 0)

    def overlap(hard):
        examples = redrawn(tiny_t5, rows, tmp_path, hard)
        drawn = [(topics(story), *examples.candidates(index, 0)) for index, story in enumerate(rows["story"])]
        return fmean(len(story & topics(c)) for story, texts, label in drawn for c in texts if c != texts[label])

    assert overlap(4) > 2 * overlap(0)


def test_variants_of_one_moral_are_only_shuffled(tiny_t5, tmp_path):
    rows = build_pref(PAIRS, 0)
    examples = redrawn(tiny_t5, rows, tmp_path)
    assert all(set(examples.candidates(index, 0)[0]) == set(row["candidates"]) for index, row in enumerate(rows))


def test_fresh_negatives_are_in_the_language_of_their_row(tiny_t5, tmp_path):
    rows = build_cpt(Dataset.from_list([*sample_pairs("en")[:10], *sample_pairs("zh")[10:20]]), 0)
    examples = redrawn(tiny_t5, rows, tmp_path)
    languages = [{detect_language([text]) for text in examples.candidates(index, 0)[0]} for index in range(20)]
    assert languages == [{"en"}] * 10 + [{"zh"}] * 10
