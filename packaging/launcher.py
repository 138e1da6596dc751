"""The bundle's one program: the tray, the command line, their workers, and the engine."""

import multiprocessing
import sys

if __name__ == "__main__":
    multiprocessing.freeze_support()
    if sys.argv[1:2] == ["engine"]:
        from ctxtray.engine.server import main as serve

        serve(sys.argv[2:])
    elif sys.argv[1:2] == ["setup"] and sys.platform == "win32":
        from ctxtray.cli.windows_setup import main as set_up

        set_up(sys.argv[2:])
    else:
        from ctxtray.cli.main import main

        main()
