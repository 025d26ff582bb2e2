"""`python -m pybas` is the `pybas` command."""

import sys

from pybas.command.main import main

if __name__ == "__main__":
    sys.exit(main())
