"""A tiny model writes no sentence and understands none, so these stand in where a test needs sense."""

from hf_storal import Picker, Scores
from hf_storal.inference.writer.facade import Writer
from hf_storal.inference.writer.generator import CannotWrite, Drafts
from hf_storal.inference.writer.tasks import Writing
from hf_storal.models.texts import is_chinese

NO_STORY = "Eggs, milk and flour."
PLOTS = ["He ran.", "A small animal ran off into the woods."]
OPPOSITES = [
    "Wrong! The truth is: Steady work pays too.",
    "Give up.",
    "It is wisest to give up at the very start. Really.",
]


class Scripted:
    """It writes English, unless it is given other drafts."""

    is_assistant = True

    def __init__(self, **drafts):
        self.drafts = drafts

    def generate(self, briefs, count, seed, sampling, on_rows_done=None):
        return [Drafts(self.texts(brief, seed), len(brief.source) > 10_000) for brief in briefs]

    def texts(self, brief, seed):
        asked = brief.prompt.question
        if "happens" in asked or "发生" in asked:
            return self.drafts.get("plot", PLOTS)
        if "contrary" in asked or "相反" in asked:
            return self.drafts.get("opposite", OPPOSITES)
        return [""] if NO_STORY in brief.source else [f"Steady <b>effort</b> wins {seed}.", "Pride is costly."]

    def check_language(self, source):
        if is_chinese(source) and not self.drafts:
            raise CannotWrite("it does not write Chinese", "cannot_write")


class Keywords(Picker):
    """Of any story, a text with one of its words is right."""

    identity = "keywords"

    def __init__(self, *words):
        self.words = words

    def score(self, questions):
        return [Scores([9 * any(word in text for word in self.words) for text in row.candidates]) for row in questions]


def scripted_writer(right=("Steady",), **drafts):
    return Writer(Scripted(**drafts), Writing(), lambda: Keywords(*right))
