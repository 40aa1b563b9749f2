"""`hf-storal compare`: is the gap between two models more than noise?"""

import json

from hf_storal.evaluation.comparison import compare_files
from hf_storal.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="hf-storal compare",
        description="Print A's accuracy minus B's on the same rows, its 95% interval and McNemar's exact p-value.",
    )
    parser.add_argument("a", metavar="PREDICTIONS_A", help="labelled predictions, from `predict` or a stage folder")
    parser.add_argument("b", metavar="PREDICTIONS_B", help="another model's, on the same rows in any order")
    args = parser.parse_args(argv)
    print(json.dumps(compare_files(args.a, args.b)))
