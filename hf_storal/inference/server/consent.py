"""A blend is a file that anyone may have written, so a server that it names gets stories only if the user chose it."""

import os
from pathlib import Path

from huggingface_hub import constants

from hf_storal.errors import UserError
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.server.reply import quoted
from hf_storal.models.ranking import digest_texts
from hf_storal.store.replacing import naming_failures

ALLOWED_VARIABLE = "HF_STORAL_ALLOWED_SERVERS"


def _note_of(server: Member) -> Path:
    return Path(constants.HF_ASSETS_CACHE, "hf-storal", "servers", digest_texts(server.address))


def note_as_chosen(server: Member) -> None:
    """For an address that the user gave to a stage. The note is outside the blend, so that no download brings one."""
    with naming_failures(note := _note_of(server)):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()


def refuse_unchosen(server: Member, blend: str, is_folder: bool) -> None:
    allowed = [text.partition("#")[0].rstrip("/") for text in os.environ.get(ALLOWED_VARIABLE, "").split()]
    if not (server.address in allowed or (is_folder and _note_of(server).exists())):
        cause = f"this blend would send your stories to {quoted(server.address)}"
        raise UserError(f"{cause}; if you want that, put the address in {ALLOWED_VARIABLE}", file=blend)
