"""Users' text to token ids, in which no piece of the text ever acts as a control token."""

import contextlib
import re
import string
from collections.abc import Iterator, Sequence
from typing import Any

from .errors import ModelError

SENTINEL = re.compile(r"▁?<extra_id_(\d+)>")
TAG = re.compile(r"<\S+>|\[\S+\]")


def fold_unknown_capitals(tokenizer: Any) -> None:
    """bert-base-chinese has no Latin capitals and yet keeps case, so it would read "Tom" as unknown."""
    normalizer = getattr(getattr(tokenizer, "backend_tokenizer", None), "normalizer", None)
    if normalizer is None or getattr(normalizer, "lowercase", True):
        return
    if set(tokenizer.convert_tokens_to_ids(list(string.ascii_uppercase))) == {tokenizer.unk_token_id}:
        settings = {"do_lower_case": True, "strip_accents": bool(normalizer.strip_accents)}
        normalizer.lowercase, normalizer.strip_accents = settings.values()
        vars(tokenizer).update(settings)
        tokenizer.init_kwargs.update(settings)  # so that the saved tokenizer reads as the model was trained


def is_control(added_token: Any, tokenizer: Any) -> bool:
    """A chat model also obeys tags that are not marked as special, such as <think> and [INST]."""
    return bool(added_token.special or (tokenizer.chat_template and TAG.fullmatch(added_token.content)))


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        fold_unknown_capitals(tokenizer)
        self.tokenizer = tokenizer
        matches = ((SENTINEL.fullmatch(token), index) for token, index in tokenizer.get_vocab().items())
        by_number = {int(match[1]): index for match, index in matches if match}
        # Looked up by name: most T5s number their sentinels downwards, and some upwards.
        self.sentinels = [by_number[number] for number in sorted(by_number)]
        added = {index for index, token in tokenizer.added_tokens_decoder.items() if is_control(token, tokenizer)}
        self.control_ids = {*tokenizer.all_special_ids, *added, *self.sentinels} - {tokenizer.unk_token_id}
        self.known: dict[str, list[int]] | None = None

    @contextlib.contextmanager
    def remembering(self, texts: Sequence[str] = ()) -> Iterator[None]:
        """Meanwhile each text is tokenised once, and these all together."""
        before, self.known = self.known, {} if self.known is None else self.known
        try:
            self.encode(texts)
            yield
        finally:
            self.known = None if before is None else self.known

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if (known := self.known) is None:
            return self._encode(texts)
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, self._encode(new), strict=True))
        return [list(known[text]) for text in texts]

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        if not texts:
            return []
        if hasattr(self.tokenizer, "sp_model"):
            encoded = self.tokenizer.sp_model.encode(list(texts))
        else:
            encoded = self._tokenize(texts)["input_ids"]
        return [ids if self.control_ids.isdisjoint(ids) else self._spell_out(ids) for ids in encoded]

    def encode_with_offsets(self, texts: Sequence[str]) -> list[tuple[list[int], list[int]]]:
        """Each text's ids, and the character at which each token ends. For encoders' tokenizers."""
        batch = self._tokenize(texts, return_offsets_mapping=True)
        encoded = []
        for ids, offsets in zip(batch["input_ids"], batch["offset_mapping"], strict=True):
            pieces = [(piece, end) for i, (_, end) in zip(ids, offsets, strict=True) for piece in self._spell_out([i])]
            encoded.append(([piece for piece, _ in pieces], [end for _, end in pieces]))
        return encoded

    def check_rows(self, stories: Sequence[str], candidates: Sequence[str], source: str | None = None) -> None:
        """Apart, or a long story that it can read would hide candidates that it can't."""
        self.check_coverage(stories, source, "stories")
        self.check_coverage(candidates, source, "candidates")

    def check_coverage(self, texts: Sequence[str], source: str | None = None, what: str = "text") -> None:
        """Refuse text that is mostly unknown. Letters are counted, as a whole run of them can be one unknown token."""
        unknown = self.tokenizer.unk_token_id
        encoded = self.encode(texts)
        if not any(unknown in ids for ids in encoded):
            return
        known = self.tokenizer.convert_ids_to_tokens([i for ids in encoded for i in ids if i != unknown])
        kept, total = (sum(character.isalpha() for text in group for character in text) for group in (known, texts))
        if 2 * kept < total:
            raise ModelError(
                f"the model's tokenizer turns {1 - kept / total:.0%} of the {what} into unknown tokens; "
                "use a model of its language (for Chinese, thu-coai/LongLM-base or google-bert/bert-base-chinese)",
                f"unreadable_{what}",
                source,
            )

    def _tokenize(self, texts: Sequence[str], **options: bool) -> Any:
        return self.tokenizer(
            list(texts), add_special_tokens=False, split_special_tokens=True, verbose=False, **options
        )

    def _spell_out(self, ids: list[int]) -> list[int]:
        # `split_special_tokens` is not enough: T5's control tokens are also ordinary pieces of its model.
        spelled = []
        for index in ids:
            if index in self.control_ids:
                spelled += [
                    each for letter in self.tokenizer.convert_ids_to_tokens(index) for each in self._spell(letter)
                ]
            else:
                spelled.append(index)
        return spelled

    def _spell(self, letter: str) -> list[int]:
        """A byte-level vocabulary has no token for a letter such as the bar in DeepSeek's tags, only for its bytes."""
        (index,) = self.tokenizer.convert_tokens_to_ids([letter])
        is_missing = index in (None, self.tokenizer.unk_token_id) and not letter.isascii()
        return list(self._tokenize([letter])["input_ids"][0]) if is_missing else [index]
