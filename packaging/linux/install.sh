#!/bin/sh
# Puts this folder's ctxtray in ~/.local/bin and in the desktop's menu. Run it again after moving the folder.
#   ./install.sh --remove   also disconnects dsh and ends start at login; notes and settings stay
set -eu
here=$(cd "$(dirname "$0")" && pwd)
bin=$HOME/.local/bin

case "${1-}" in
"")
    mkdir -p "$bin"
    ln -sf "$here/ctxtray" "$bin/ctxtray"
    "$here/ctxtray" menu-entry add
    echo "Installed. Start Context Tray from the menu, or run $bin/ctxtray"
    ;;
--remove)
    "$here/ctxtray" uninstall --yes
    rm -f "$bin/ctxtray"
    ;;
*)
    echo "Usage: $0 [--remove]" >&2
    exit 2
    ;;
esac
