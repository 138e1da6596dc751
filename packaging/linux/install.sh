#!/bin/sh
# Puts this folder's ctxtray in ~/.local/bin and in the desktop's menu. Run it again after moving the folder.
#   ./install.sh --remove   also disconnects dsh and ends start at login; notes and settings stay
set -eu
here=$(cd "$(dirname "$0")" && pwd)
bin=$HOME/.local/bin
data=${XDG_DATA_HOME:-$HOME/.local/share}

case "${1-}" in
"")
    mkdir -p "$bin" "$data/applications" "$data/icons/hicolor"
    ln -sf "$here/ctxtray" "$bin/ctxtray"
    cp "$here/ctxtray.desktop" "$data/applications/"
    cp -R "$here/icons/." "$data/icons/hicolor/"
    echo "Installed. Start Context Tray from the menu, or run $bin/ctxtray"
    ;;
--remove)
    "$here/ctxtray" disconnect || true # there may be no dsh home
    "$here/ctxtray" autostart off
    rm -f "$bin/ctxtray" "$data/applications/ctxtray.desktop" "$data"/icons/hicolor/*/apps/ctxtray.png
    echo "Removed. You can delete $here"
    ;;
*)
    echo "Usage: $0 [--remove]" >&2
    exit 2
    ;;
esac
