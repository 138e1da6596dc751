"""`python -m ctxtray.engine HOME`, as the bridge starts it."""

import sys

from ctxtray.engine.server import main

if __name__ == "__main__":
    main(sys.argv[1:])
