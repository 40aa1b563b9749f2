"""The command of each stage kind."""

import json
from functools import partial
from types import SimpleNamespace

from hf_storal.parsing import settings_and_flags
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import Stage
from hf_storal.stages.running import run_stage


def run_command(kind: str, argv: list[str]) -> None:
    stage = Stage.parse(kind, *settings_and_flags(argv))
    record = run_stage(stage)
    if stage.config.process_index == 0:
        print(json.dumps(record.results, sort_keys=True))


# Shaped like the other commands' modules, which these three once were.
commands = SimpleNamespace(**{kind: SimpleNamespace(main=partial(run_command, kind)) for kind in KINDS})
