"""A picker from outside the package: the candidate that shares the most letter pairs with the story wins."""

from hf_storal import Picker, Scores, UserError


def pairs(text):
    return {text[at : at + 2] for at in range(len(text) - 1)}


class LetterPairs(Picker):
    name, identity = "letter_pairs", "letter_pairs 1"

    def score(self, questions):
        return [self.one(question.story, question.candidates) for question in questions]

    def one(self, story, candidates):
        if "gibberish" in story:
            return UserError("it reads no gibberish")
        return Scores([10 * len(pairs(story) & pairs(text)) / len(text) for text in candidates])
