"""`hf-storal run`"""

from hf_storal.errors import UserError
from hf_storal.evaluation.table import results_table
from hf_storal.parsing import Parser, as_settings
from hf_storal.recipes.recipe import Overrides, bundled_names, load_recipe
from hf_storal.recipes.runner import describe_plan, run_recipe, try_examples


def split_at(separator: str, text: str, form: str) -> tuple[str, str]:
    before, found, after = text.partition(separator)
    if not (before and found):
        raise UserError(f"{text!r} is not of the form {form}")
    return before, after


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="hf-storal run",
        epilog="Any stage's flag, such as --push_to_hub or --max_steps 10, follows RECIPE and applies to every stage.",
    )
    parser.add_argument("recipe", help=f"A YAML file, or one of {', '.join(bundled_names())}.")
    parser.add_argument("--output_dir", help="By default runs/RECIPE.")
    parser.add_argument("--dry_run", action="store_true", help="Print the plan, and run nothing.")
    parser.add_argument(
        "--only", nargs="+", metavar="STAGE", help="Run these stages and their ancestors. * matches any text."
    )
    parser.add_argument("--seeds", nargs="+", type=int, help="Replace the recipe's seeds.")
    parser.add_argument(
        "--set", action="append", metavar="STAGE.KEY=VALUE", help="Change one setting. STAGE may hold *."
    )
    parser.add_argument("--data_dir", action="append", metavar="DATASET=DIR", help="Where a data set's files are.")
    parser.add_argument("--namespace", help="The user or organisation to push to. By default, the token's user.")
    args, rest = parser.parse_known_args(argv)

    changes = [split_at("=", text, "STAGE.KEY=VALUE") for text in args.set or []]
    overrides = Overrides(
        everywhere=as_settings(rest),
        by_stage=[(*split_at(".", target, "STAGE.KEY"), value) for target, value in changes],
        data_dirs=dict(split_at("=", text, "DATASET=DIR") for text in args.data_dir or []),
        seeds=args.seeds,
    )
    recipe = load_recipe(args.recipe, args.output_dir, overrides)
    if args.dry_run:
        print(describe_plan(recipe, recipe.select(args.only)))
        return
    run_recipe(recipe, args.only, args.namespace)
    if recipe.steps[0].stage.config.process_index == 0:
        print(results_table(recipe.folder), *try_examples(recipe), sep="\n\n")
