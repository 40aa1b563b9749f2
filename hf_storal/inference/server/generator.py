"""A server as a generator."""

from collections.abc import Callable, Sequence

from hf_storal.errors import UserError
from hf_storal.inference.engine.sampling import Sampling
from hf_storal.inference.server.chat import Ask, Chat
from hf_storal.inference.server.dialect import Request
from hf_storal.inference.writer.generator import Brief, Drafts
from hf_storal.models.ranking import digest_texts

SEEDS = 2**31  # which every server takes


class ServerGenerator:
    """A draft is a request, since few servers take `n`. A seed repeats its drafts only as far as the server does."""

    is_assistant = True

    def __init__(self, chat: Chat) -> None:
        self.chat = chat

    def generate(
        self,
        briefs: Sequence[Brief],
        count: int,
        seed: int,
        sampling: Sampling,
        on_rows_done: Callable[[int], object] | None = None,
    ) -> list[Drafts | UserError]:
        count = count if sampling.temperature else 1
        asks = [
            Ask(brief.message, brief.max_tokens, fields_of(sampling, seed, brief, draft), lambda reply: reply.text)
            for brief in briefs
            for draft in range(count)
        ]
        found = self.chat.answers(asks, lambda at: on_rows_done and at % count == count - 1 and on_rows_done(1))
        rows = (found[start : start + count] for start in range(0, len(found), count))
        return [Drafts(texts) if (texts := [t for t in own if isinstance(t, str)]) else own[0] for own in rows]

    def check_language(self, source: str) -> None:
        """A server does not say what its model can write."""


def fields_of(sampling: Sampling, seed: int, brief: Brief, draft: int) -> Request:
    if not sampling.temperature:
        return {"temperature": 0}
    own_seed = int(digest_texts(str(seed), brief.source, str(draft)), 16) % SEEDS
    fields: Request = {"temperature": float(sampling.temperature), "seed": own_seed}
    fields |= {"top_k": sampling.top_k} if sampling.top_k else {}
    return fields | ({"top_p": sampling.top_p} if sampling.top_p < 1 else {})
