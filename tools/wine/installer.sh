#!/bin/sh
# Builds the Windows bundle under Wine, and its installer with Debian's NSIS, into dist/.
set -eu
. "$(dirname "$0")/common.sh"

"$checkout/tools/wine/setup.sh"
copy_checkout
version=$("$checkout/.venv/bin/python" -c 'import ctxtray; print(ctxtray.__version__)')
# This Wine runs no 32-bit programs, which is what NSIS makes unless it is told otherwise.
# shellcheck disable=SC2016 # expanded inside
"$checkout/tools/wine/inside.sh" env -C src version="$version" sh -ec '
    wine .venv/Scripts/python.exe packaging/build.py
    makensis -V2 -INPUTCHARSET UTF8 "-XTarget amd64-unicode" \
        -DVERSION="$version" -DBUNDLE="$PWD/dist/ctxtray" \
        -DOUTPUT="$PWD/dist/ctxtray-$version-setup.exe" packaging/windows/installer.nsi'
mkdir -p "$checkout/dist"
cp "$drive"/src/dist/*.zip "$drive"/src/dist/*-setup.exe "$checkout/dist/"
