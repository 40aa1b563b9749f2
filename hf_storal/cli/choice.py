"""`hf-storal choice`"""

from hf_storal.cli.stage import run_command


def main(argv: list[str]) -> None:
    run_command("choice", argv)
