"""The same as `hf-storal continual`, for torchrun and accelerate launch."""

import sys

from hf_storal.cli import main

if __name__ == "__main__":
    sys.exit(main(["continual", *sys.argv[1:]]))
