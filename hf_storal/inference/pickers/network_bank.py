"""A network's scores for a whole bank of morals."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.network import Network, Tokenizing
from hf_storal.inference.pickers.picker import Options, Question, RowError, Scores, best_places
from hf_storal.inference.pickers.shared_words import SharedWords
from hf_storal.models import ModelError
from hf_storal.models.batching import Example
from hf_storal.models.rows import INPUT, clean_row
from hf_storal.models.texts import is_chinese

logger = logging.getLogger(__name__)

CHUNK = 32  # morals that are laid out as one row
CHUNKS_AT_ONCE = 8  # so that each length of moral fills a batch
BANK_SAMPLE = 20  # morals that are checked for their language
SMALL_BANK = 600  # which the bundled ones are under
SHORTLIST = 64
LEAD = 1e-3  # of the shortlist's last over the best of the rest
# Small ones, since each moral goes through once. The second reads English too.
SHORTLISTERS = {
    "en": Member(
        "sentence-transformers/all-MiniLM-L6-v2", "embedding", commit="1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    ),
    "zh": Member(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "embedding",
        commit="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ),
}
# The reference stories: short, model-written, and on unrelated themes.
ENGLISH = (
    "A miller kept back some flour from every sack. One day a widow weighed hers, and soon nobody came to his mill.",
    "Two sisters quarrelled over a garden all spring. When they at last dug it together, it fed them both.",
    "A young heron laughed at the old one's slow fishing. By evening he had splashed every fish away and went hungry.",
    "Nadia failed her driving test three times. She practised every morning before work, and passed on the fourth.",
    "A goat saw greener grass across the river and swam over. From there, the bank that he had left looked greener.",
    "Leo gave his umbrella to a stranger in the rain. Years later the same man stopped to mend his broken car.",
    "The captain ignored a small leak, since the sky was clear. In the night a storm came, and the boat went down.",
    "A king asked everyone for praise, and got it. Only his cook told him that the city's wells were dry.",
)
CHINESE = (
    "磨坊主每袋面粉都偷偷扣下一点。有一天，一位寡妇称了称自己的面粉，从此再没有人来他的磨坊。",
    "两姐妹为一块菜园吵了一个春天。后来她们一起耕种，收成足够两个人吃。",
    "小鹭鸶嘲笑老鹭鸶捕鱼太慢。到了傍晚，它把鱼全吓跑了，只好饿着肚子。",
    "小林考了三次驾照都没有通过。她每天上班前都去练车，第四次终于考上了。",
    "山羊看见对岸的草更绿，便游了过去。回头一看，原来那边的草反而更绿。",
    "书生在雨中把伞送给了一个陌生人。多年以后他落了难，正是那个人救了他。",
    "船长见天气晴朗，没有理会船底的小洞。夜里起了风暴，船沉了。",
    "国王喜欢听好话，大臣们便只说好话。只有厨子告诉他，城里的井都干了。",
)


class NetworkBank:
    """A moral's logit is less its mean on the reference stories, or some morals would win whatever the story.

    Of a large bank, a slow model reads only the morals that are most like the story. The rest follow those.
    """

    def __init__(self, picker: Tokenizing, morals: list[str], rewrite: Callable[[str], str] = str) -> None:
        self.picker, self.morals, self.rewrite = picker, morals, rewrite
        self.advantages: dict[tuple[str, ...], Tensor] = {}
        self.likeness = Likeness(morals, picker.options.device, "--exhaustive scores it whole")

    def __call__(self, story: str) -> Scores:
        sample = self._sample
        try:
            self.picker.check_language(Question(*clean_row(story, sample, least=0)))
        except ModelError as error:
            raise RowError.of(error).at(INPUT) from None
        if not (self.picker.options.exhaustive or self.picker.is_quick_on_banks or len(self.morals) <= SMALL_BANK):
            return self._shortlisted(story)
        references = CHINESE if is_chinese(story) else ENGLISH
        if references not in self.advantages:
            self.advantages[references] = torch.stack([self._whole(other).logits for other in references]).mean(0)
        scores = self._whole(story)
        return Scores(scores.logits - self.advantages[references], scores.was_cut)

    @cached_property
    def _sample(self) -> list[str]:
        """A faulty moral is refused now, and not when it is shortlisted."""
        for start in [0] if self.picker.is_quick_on_banks else range(0, len(self.morals), CHUNK):
            self._chunk("", self.morals, start)
        return self.morals[:BANK_SAMPLE]

    def _chunk(self, story: str, morals: Sequence[str], start: int) -> tuple[Example, bool]:
        chunk = morals[start : start + CHUNK]
        try:
            return self.picker.lay_out(Question(*clean_row(story, chunk, least=1)), independent=True)
        except ModelError as error:
            place = f"the bank's morals {start + 1} to {start + len(chunk)}"
            raise BankError(error.cause, error.code or "unusable", place) from None

    def _whole(self, story: str) -> Scores:
        if not self.picker.is_quick_on_banks:
            return self._read(story, self.morals)
        example, was_cut = self._chunk(self.rewrite(story), self.morals[:1], 0)
        return Scores(self._vectors @ torch.from_numpy(self.picker.vectors([example])[0][0]), was_cut)

    @cached_property
    def _vectors(self) -> Tensor:
        starts, found = range(0, len(self.morals), CHUNK), []
        for at in range(0, len(starts), CHUNKS_AT_ONCE):
            examples = [self._chunk("", self.morals, start)[0] for start in starts[at : at + CHUNKS_AT_ONCE]]
            found += [candidates for _, candidates in self.picker.vectors(examples)]
        return torch.from_numpy(np.concatenate(found))

    def _read(self, story: str, morals: Sequence[str]) -> Scores:
        story, starts, was_cut = self.rewrite(story), range(0, len(morals), CHUNK), False
        logits: list[Tensor] = []
        for at in range(0, len(starts), CHUNKS_AT_ONCE):
            with self.picker.layouts.vocabulary.remembering():
                rows = [self._chunk(story, morals, start) for start in starts[at : at + CHUNKS_AT_ONCE]]
            logits += map(torch.as_tensor, self.picker.logits([example for example, _ in rows]))
            was_cut |= any(cut for _, cut in rows)
        return Scores(torch.cat(logits), was_cut)

    def _shortlisted(self, story: str) -> Scores:
        rough = self.likeness(story)
        short = best_places(self.morals, rough.numpy(), SHORTLIST)
        # With no reference stories, which would cost eight more readings of each shortlist.
        read = self._read(story, [self.morals[at] for at in short])
        logits = rough - rough[short[-1]] + read.logits.min() - LEAD
        logits[short] = read.logits
        return Scores(logits, read.was_cut)


class Likeness:
    """What shortlists a bank: the sum of a small `embedding` model's logits and those of shared words."""

    def __init__(self, morals: list[str], device: str | torch.device | None, remark: str) -> None:
        self.morals, self.device, self.remark = morals, device, remark
        self.shared_words = SharedWords().for_bank(morals)
        self.shortlisters: dict[Member, NetworkBank] = {}

    def __call__(self, story: str) -> Tensor:
        member = SHORTLISTERS["zh" if any(map(is_chinese, [story, *self.morals[:BANK_SAMPLE]])) else "en"]
        if member not in self.shortlisters:
            logger.warning("this bank is large, so %s shortlists it; %s", member.model, self.remark)
            self.shortlisters[member] = NetworkBank(Network(member, Options(self.device)), self.morals)
        words = self.shared_words(story).logits
        try:
            return words + self.shortlisters[member](story).logits
        except (RowError, BankError) as error:  # a language or a length that only the user's own model reads
            logger.warning("shortlisting by shared words alone, as %s can't read this (%s)", member.model, error)
            return words


class BankError(ModelError):
    """A moral that the model can't use, whatever the story."""
