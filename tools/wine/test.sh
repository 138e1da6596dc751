#!/bin/sh
# Runs the tests under Wine. The arguments go to pytest.
set -eu
. "$(dirname "$0")/common.sh"

"$checkout/tools/wine/setup.sh"
copy_checkout
env -C "$checkout" .venv/bin/python -m tests.support.release "$drive/src"
exec "$checkout/tools/wine/inside.sh" env -C src \
    wine .venv/Scripts/python.exe -m pytest -n 2 --dist worksteal "$@"
