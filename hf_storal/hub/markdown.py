"""Markdown in which names from users and from the Hub stay plain text."""

import re

# An underscore inside a word is not emphasis, so `learning_rate` stays readable in the source.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def one_line(text: object) -> str:
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return " ".join(printable.split())


def escape(text: object) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(text))
