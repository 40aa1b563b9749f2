"""A bank of morals for a server, which reads a story once, with as many morals as it has letters for."""

import math
from string import ascii_uppercase

from hf_storal.errors import UserError
from hf_storal.inference.pickers.network_bank import Likeness
from hf_storal.inference.pickers.picker import Options, Picker, Question, Scores, best_places
from hf_storal.inference.server.kept import Unanswered
from hf_storal.models.rows import INPUT

SHORTLIST = 20  # the most log-probabilities that most servers give


class ServerBank:
    def __init__(self, picker: Picker, morals: list[str], options: Options) -> None:
        self.picker, self.morals = picker, morals
        self.likeness = Likeness(morals, options.device, "a server reads only the best")

    def __call__(self, story: str) -> Scores:
        if len(self.morals) <= len(ascii_uppercase):
            return self._ask(story, self.morals) if self.morals[1:] else Scores([0.0])
        rough = self.likeness(story)
        short = best_places(self.morals, rough.numpy(), SHORTLIST)
        read = self._ask(story, [self.morals[at] for at in short]).logits
        # All the rest together get less than the last of the shortlist.
        logits = rough - rough[short[-1]] + read.min() - math.log(len(self.morals))
        logits[short] = read
        return Scores(logits)

    def _ask(self, story: str, morals: list[str]) -> Scores:
        (found,) = self.picker.score([Question(story, morals)])
        if isinstance(found, UserError):
            raise found.at(INPUT)
        if not found.has_confidence:
            cause = "the server gave no log-probabilities to rank a bank by; give candidates, or let it write"
            raise Unanswered(cause, "no_confidence", INPUT)
        return found
