"""The same as `hf-storal generation`, for torchrun and accelerate launch."""

import sys

from hf_storal.cli import main

if __name__ == "__main__":
    sys.exit(main(["generation", *sys.argv[1:]]))
