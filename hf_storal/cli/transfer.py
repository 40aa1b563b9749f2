"""`hf-storal transfer`"""

from hf_storal.cli.stage import run_command


def main(argv: list[str]) -> None:
    run_command("transfer", argv)
