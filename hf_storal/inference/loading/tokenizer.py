"""Load a checkpoint's tokenizer so that its ids are the ones that the model was trained on."""

import logging
from pathlib import Path
from typing import Any

import sentencepiece
from transformers import AutoTokenizer, PreTrainedConfig, SentencePieceBackend, T5Tokenizer, TokenizersBackend

from hf_storal.inference.loading.hub_files import optional_file, read_optional_json, tokenizer_folder
from hf_storal.models.errors import ModelError
from hf_storal.models.vocabulary import SENTINEL

logger = logging.getLogger(__name__)

STOCK_T5_UNKNOWN_ID = 2
SENTINEL_COUNT = 100


def load_tokenizer(name: str, reads_pieces: bool, stated: dict[str, Any], config: dict[str, Any], **hub: Any) -> Any:
    """`stated` holds what the user says of a sentencepiece checkpoint: token ids and `sentinel_order`."""
    pieces_file = optional_file(name, "spiece.model", **hub) if reads_pieces else None
    if pieces_file:
        try:
            pieces = sentencepiece.SentencePieceProcessor(model_file=str(pieces_file))
        except RuntimeError as error:
            raise ModelError("not a whole sentencepiece model", file=str(pieces_file)) from error
        # T5Tokenizer's conversion assumes stock T5's unknown id, algorithm and sentinel order.
        if pieces.unk_id() != STOCK_T5_UNKNOWN_ID or not optional_file(name, "tokenizer.json", **hub):
            return from_sentencepiece(name, pieces_file, pieces, stated, config, hub)
    folder = tokenizer_folder(name, **hub)
    try:
        known_type = PreTrainedConfig(model_type=config["model_type"]) if "auto_map" in config else None
        tokenizer = AutoTokenizer.from_pretrained(folder, config=known_type, trust_remote_code=False)
    except ValueError as error:
        raise ModelError(f"its tokenizer can't be loaded ({error})", file=name) from error
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ModelError("no tokenizer files here", file=name)
    if isinstance(tokenizer, T5Tokenizer) and tokenizer.unk_token_id != STOCK_T5_UNKNOWN_ID:
        tokenizer = TokenizersBackend.from_pretrained(folder)
    # A processor that is saved with the tokenizer writes its name here again.
    tokenizer._processor_class = None
    tokenizer.init_kwargs.pop("processor_class", None)
    return tokenizer


def from_sentencepiece(
    name: str, path: Path, pieces: Any, stated: dict[str, Any], config: dict[str, Any], hub: dict[str, Any]
) -> Any:
    def special_token(role: str, usual: str) -> str:
        own = pieces.piece_to_id(usual)
        index = stated.get(f"{role}_token_id", config.get(f"{role}_token_id") if own == pieces.unk_id() else own)
        if index is None or not 0 <= index < len(pieces):
            raise ModelError(f"its {role} token is not among its pieces; give --{role}_token_id", file=name)
        return pieces.id_to_piece(index)

    tokenizer = SentencePieceBackend(
        vocab_file=str(path),
        unk_token=pieces.id_to_piece(pieces.unk_id()),
        eos_token=special_token("eos", "</s>"),
        pad_token=special_token("pad", "<pad>"),
        special_tokens_pattern="eos",
        model_input_names=["input_ids", "attention_mask"],
    )
    tokenizer.init_kwargs["special_tokens_pattern"] = "eos"  # or it would not be saved
    settings = read_optional_json(name, "tokenizer_config.json", **hub)
    described = settings.get("added_tokens_decoder", {})
    recorded = {token["content"]: int(index) for index, token in described.items()}
    recorded |= read_optional_json(name, "added_tokens.json", **hub)
    added = sorted((token for token in recorded if recorded[token] >= len(pieces)), key=recorded.__getitem__)
    if not any(map(SENTINEL.fullmatch, [*added, *tokenizer.get_vocab()])):
        descending = sentinel_order(name, pieces, stated, settings.get("extra_ids")) == "descending"
        added += [f"<extra_id_{number}>" for number in sorted(range(SENTINEL_COUNT), reverse=descending)]
    tokenizer.add_tokens(added, special_tokens=True)
    return tokenizer


def sentinel_order(name: str, pieces: Any, stated: dict[str, Any], extra_ids: int | None) -> str:
    """`T5Tokenizer` numbers its `extra_ids` downwards. With none, scripts add the sentinels afterwards, upwards."""
    wanted: str | None = stated.get("sentinel_order")
    if stated.get("ignore_extra_ids"):
        return wanted or ("descending" if pieces.unk_id() == STOCK_T5_UNKNOWN_ID else "ascending")
    if extra_ids is None:
        return wanted or "descending"
    recorded = "descending" if extra_ids else "ascending"
    if wanted not in (None, recorded):
        logger.warning("%s: its tokenizer's extra_ids make the sentinels %s, so %s is not used", name, recorded, wanted)
    return recorded
