import sys

from hf_storal.cli import main

sys.exit(main())
