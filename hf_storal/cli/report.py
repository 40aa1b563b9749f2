"""`hf-storal report`: write a run's results as Markdown and HTML."""

from hf_storal.evaluation.report import write_report
from hf_storal.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(prog="hf-storal report", description="Write report.md, report.html, and CSV and LaTeX tables.")
    parser.add_argument("run_dir", metavar="RUN_DIR", help="a run's folder, finished or not, or a single stage's")
    parser.add_argument(
        "--group_by", nargs="+", default=[], metavar="COLUMN", help="Also give the accuracy for each value in these."
    )
    args = parser.parse_args(argv)
    print(*write_report(args.run_dir, args.group_by), sep="\n")
