"""The little of a transformers tokenizer that `Vocabulary` and `Layouts` use, on the `tokenizers` library alone."""

from typing import Any

from tokenizers import Tokenizer


class StoredTokenizer:
    """A tokenizer.json, and the attributes that transformers keeps outside that file, such as `mask_token_id`."""

    unk_token_id: int | None
    model_input_names: list[str]

    def __init__(self, tokenizer_json: str, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.backend = Tokenizer.from_str(tokenizer_json)
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # which means as ordinary text
        self.added_tokens_decoder = self.backend.get_added_tokens_decoder()

    def __call__(self, text: Any, pair: str | None = None, add_special_tokens: bool = True, **_: Any) -> dict[str, Any]:
        if not isinstance(text, str):
            encoded = self.backend.encode_batch_fast(text, add_special_tokens=add_special_tokens)
            return {"input_ids": [each.ids for each in encoded]}
        both = self.backend.encode(text, pair, add_special_tokens=add_special_tokens)
        segments = {"token_type_ids": both.type_ids} if "token_type_ids" in self.model_input_names else {}
        return {"input_ids": both.ids, **segments}

    def get_vocab(self) -> dict[str, int]:
        return self.backend.get_vocab()

    def convert_ids_to_tokens(self, ids: Any) -> Any:
        return self.backend.id_to_token(ids) if isinstance(ids, int) else list(map(self.backend.id_to_token, ids))

    def convert_tokens_to_ids(self, tokens: list[str]) -> list[int | None]:
        return [self.unk_token_id if index is None else index for index in map(self.backend.token_to_id, tokens)]
