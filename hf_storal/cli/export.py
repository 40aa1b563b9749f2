"""`hf-storal export`: write a folder that runs with ONNX Runtime."""

import json

from hf_storal.inference.export.exporting import PRECISIONS, export_onnx
from hf_storal.models import SCORERS
from hf_storal.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(prog="hf-storal export", description="Write a folder with model.onnx, which runs without torch.")
    parser.add_argument("model", metavar="MODEL", help="A folder or Hub id, of a choice stage, plain model or adapter.")
    parser.add_argument("--output_dir", metavar="DIR", required=True, help="A new or empty folder.")
    parser.add_argument("--scoring", choices=SCORERS, help="By default the checkpoint's own.")
    parser.add_argument("--precision", choices=PRECISIONS, default="float32", help="By default float32.")
    parser.add_argument("--prompt", help="The words between story and candidate, for a scoring that takes them.")
    parser.add_argument("--max_seq_length", type=int, help="By default the length that the model was trained with.")
    args = parser.parse_args(argv)
    difference = export_onnx(**vars(args))
    print(json.dumps({"output_dir": args.output_dir, "largest_logit_difference": difference}, ensure_ascii=False))
