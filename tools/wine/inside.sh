#!/bin/sh
# Runs a command in the Wine chroot, with a display of its own and no network but loopback.
# The set-up's folder is /work there. Every process that the command started ends with it.
set -eu
. "$(dirname "$0")/common.sh"

if [ $$ != 1 ]; then
    exec unshare --mount --net --ipc --pid --fork --kill-child "$0" "$@"
fi
mkdir -p "$debian/work" "$work/home"
mount -t proc proc "$debian/proc"
mount --rbind /dev "$debian/dev"
mount -o bind,ro /sys "$debian/sys"
mount -t tmpfs tmp "$debian/tmp"
mount --bind "$work" "$debian/work"

# Wine's own programs are started first, or they would hold the command's output open.
# Output goes through a pipe because Windows Python refuses some Unix handles.
# shellcheck disable=SC2016 # expanded inside
chroot "$debian" env -i PATH=/usr/bin:/usr/sbin HOME=/work/home \
    LANG="${CTXTRAY_WINE_LANG:-en_US.UTF-8}" \
    WINEPREFIX="/work/$prefix" WINEDEBUG=-all WINEPATH='C:\python;C:\python\Library\bin' \
    WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe=d;mscms=n' DISPLAY=:0 \
    bash -o pipefail -c '
        ip link set lo up
        Xvfb :0 -screen 0 1366x768x24 -nolisten tcp -noreset >/dev/null 2>&1 &
        until [ -S /tmp/.X11-unix/X0 ]; do sleep 0.1; done
        mkdir -p "$WINEPREFIX"
        { wineserver -p; wine wineboot; } </dev/null >/dev/null 2>&1
        cd "$WINEPREFIX/drive_c"
        "$@" </dev/null 2>&1 | cat
        status=$?
        wineserver -k
        exit $status' inside "$@"
