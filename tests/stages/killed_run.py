"""Runs the command, and sends itself SIGKILL at a given call of a function."""

import os
import pkgutil
import signal

from hf_storal.cli import main


def run_until_killed(target, count, *argv):
    owner_name, _, name = target.rpartition(".")
    owner, calls = pkgutil.resolve_name(owner_name), []
    original = getattr(owner, name)

    def deadly(*args, **kwargs):
        calls.append(None)
        if len(calls) == int(count):
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*args, **kwargs)

    setattr(owner, name, deadly)
    main(list(argv))
