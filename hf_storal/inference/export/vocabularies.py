"""A model's tokenizer as a tokenizer.json that gives the same ids."""

from typing import Any

from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers

from hf_storal.inference.export.chooser import StoredTokenizer
from hf_storal.inference.pickers.network_bank import CHINESE, ENGLISH
from hf_storal.models import ModelError
from hf_storal.models.vocabulary import SENTINEL, Vocabulary

ROLES = ("bos", "cls", "eos", "mask", "pad", "sep", "unk")
ATTRIBUTES = (*(f"{role}_token_id" for role in ROLES), "all_special_ids", "chat_template", "model_input_names")
ODD_TEXTS = ("", " a", "Two  spaces,\ta tab\n\nand lines. ", "Ｔom’s “café”… 1,234！🦊𠮷", "＜extra_id_1＞ x</s>y")
SPACE = "▁"
LAST_RESORT = -1000.0  # the score of a piece such as <0x41>, so that a text which spells it is read as text


def portable_tokenizer(vocabulary: Vocabulary) -> tuple[str, dict[str, Any]]:
    """The arguments of a `StoredTokenizer`."""
    tokenizer = vocabulary.tokenizer
    refusal = f"the tokenizers library can't hold the vocabulary of its {type(tokenizer).__name__}"
    backend = as_unigram(tokenizer) if hasattr(tokenizer, "sp_model") else getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        raise ModelError(refusal)
    stored = backend.to_str(), {name: getattr(tokenizer, name) for name in ATTRIBUTES}
    copy = Vocabulary(StoredTokenizer(*stored))
    controls = tokenizer.convert_ids_to_tokens(sorted(vocabulary.control_ids))
    texts = [*ENGLISH, *CHINESE, *ODD_TEXTS, *(f"a {token} b{token}" for token in controls)]
    for text, ours, theirs in zip(texts, vocabulary.encode(texts), copy.encode(texts), strict=True):
        if ours != theirs:
            raise ModelError(f"{refusal}: it would give other ids for {text!r}")
    if copy.sentinels != vocabulary.sentinels:
        raise ModelError(f"{refusal}: it would give its sentinels other ids")
    return stored


def as_unigram(tokenizer: Any) -> Tokenizer | None:
    """A sentencepiece model, such as LongLM's or mT5's, if its algorithm is the usual one."""
    messages: Any = sentencepiece_model_pb2  # it makes its classes as it is imported
    proto = messages.ModelProto.FromString(tokenizer.sp_model.serialized_model_proto())
    if proto.trainer_spec.model_type != messages.TrainerSpec.UNIGRAM:
        return None
    kinds, spec = messages.ModelProto.SentencePiece, proto.normalizer_spec

    def spelling(piece: Any) -> str:
        """sentencepiece never finds a control piece in text. Nor will this, as every space is replaced by then."""
        is_hidden = piece.type in (kinds.CONTROL, kinds.UNKNOWN, kinds.UNUSED) and not SENTINEL.fullmatch(piece.piece)
        return " " * is_hidden + piece.piece

    pieces = [(spelling(piece), LAST_RESORT if piece.type == kinds.BYTE else piece.score) for piece in proto.pieces]
    backend = Tokenizer(models.Unigram(pieces, tokenizer.sp_model.unk_id(), proto.trainer_spec.byte_fallback))
    steps: list[Any] = [normalizers.Precompiled(spec.precompiled_charsmap)] if spec.precompiled_charsmap else []
    steps += [normalizers.Replace(Regex(r"\A +| +\z| (?= )"), "")] if spec.remove_extra_whitespaces else []
    steps += [normalizers.Prepend(" ")] if spec.add_dummy_prefix else []
    backend.normalizer = normalizers.Sequence([*steps, normalizers.Replace(" ", SPACE)])
    added = [token.content for index, token in sorted(tokenizer.added_tokens_decoder.items()) if index >= len(pieces)]
    backend.add_special_tokens([AddedToken(token, normalized=False) for token in added])
    return backend
