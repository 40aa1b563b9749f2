"""Build epic, and with --push_to_hub upload it. Takes the flags of `hf-storal data build`."""

import sys

from hf_storal.cli import main

if __name__ == "__main__":
    sys.exit(main(["data", "build", "epic", *sys.argv[1:]]))
