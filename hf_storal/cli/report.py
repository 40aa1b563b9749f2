"""`hf-storal report`: write a run's results as Markdown and HTML."""

from hf_storal.evaluation.report import write_report
from hf_storal.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(prog="hf-storal report", description="Write report.md and report.html into a run's folder.")
    parser.add_argument("run_dir", metavar="RUN_DIR", help="a run's folder, finished or not, or a single stage's")
    print(*write_report(parser.parse_args(argv).run_dir), sep="\n")
