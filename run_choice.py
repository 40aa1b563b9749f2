"""The same as `hf-storal choice`, for torchrun and accelerate launch."""

import sys

from hf_storal.cli import main

if __name__ == "__main__":
    sys.exit(main(["choice", *sys.argv[1:]]))
