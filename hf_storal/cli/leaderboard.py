"""`hf-storal leaderboard`: rank runs and Hub models."""

from hf_storal.hub.leaderboard import leaderboard
from hf_storal.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(prog="hf-storal leaderboard", description="Rank results on the same rows, as Markdown tables.")
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="a stage folder, a run folder or a Hub model id")
    parser.add_argument("--hub_token", help="for private models; by default HF_TOKEN or the saved login")
    args = parser.parse_args(argv)
    print(leaderboard(args.sources, args.hub_token))
