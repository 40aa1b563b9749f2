"""Argument parsing whose mistakes end as one line, like every other."""

from typing import Any, NoReturn

from transformers import HfArgumentParser

from hf_storal.errors import UserError


class Parser(HfArgumentParser):
    """An argparse parser that also takes the fields of dataclasses as flags."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")
