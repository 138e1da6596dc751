#!/bin/sh
# Sets up Wine 10, Python for Windows and dsh for Windows. A step that is done is not repeated.
#   setup.sh [STEP...]   only those steps
set -eu
. "$(dirname "$0")/common.sh"
pip="$checkout/.venv/bin/python -m pip --quiet --disable-pip-version-check"

step_debian() {
    # shellcheck disable=SC2016 # apt's own placeholder
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' |
        head -n 1)}
    if [ -z "$mirror" ]; then
        echo "apt knows no Debian mirror. Run apt-get update, or set DEBIAN_MIRROR." >&2
        exit 1
    fi
    rm -rf --one-file-system "$debian"
    unshare --mount debootstrap --variant=minbase --include=eatmydata trixie "$debian" "$mirror"
    printf '#!/bin/sh\nexit 101\n' >"$debian/usr/sbin/policy-rc.d" # starts no services
    chmod +x "$debian/usr/sbin/policy-rc.d"
    cp /etc/hosts /etc/resolv.conf "$debian/etc/"
    DEBIAN_FRONTEND=noninteractive LC_ALL=C \
        unshare --mount --pid --fork --mount-proc --root "$debian" sh -ec '
        apt-get update
        eatmydata apt-get install -y --no-install-recommends \
            wine wine64 fonts-wine fonts-wqy-microhei \
            fonts-dejavu-core locales xvfb xdotool openbox iproute2 nsis
        localedef -i en_US -f UTF-8 en_US.UTF-8
        localedef -i zh_CN -f UTF-8 zh_CN.UTF-8'
}

step_python() {
    rm -rf "$work/python" "$work/icu"
    export MAMBA_ROOT_PREFIX="$work/mamba"
    micromamba create -y -p "$work/python" --platform win-64 -c conda-forge python=3.12
    micromamba create -y -p "$work/icu" --platform win-64 -c conda-forge icu
    rm -rf "${work:?}/python/lib" "${work:?}/python/bin" # `lib` would collide with `Lib`
}

# Prints what locks ask for on Windows, less the linters.
# pip would judge the markers by this machine.
for_windows() {
    sed -e :a -e '/\\$/N; s/\\\n//; ta' "$@" | grep '^[a-z]' |
        grep -v -E -e "'linux'|'darwin'|< '3.12'" \
            -e "^(mypy|ruff|librt|ast-serialize|grimp|import-linter|types-)" |
        sed 's/;[^-]*//' | sort -u -t= -k1,1
}

step_wheels() {
    rm -rf "$work/wheels"
    mkdir "$work/wheels"
    for_windows "$checkout/requirements/dev.lock" "$checkout/requirements/bundle.lock" \
        >"$work/wheels/tests.txt"
    for_windows "$checkout/requirements/dsh-0.1.5.lock" >"$work/wheels/dsh-0.1.5.txt"
    for list in "$work"/wheels/*.txt; do
        $pip download --no-deps --platform win_amd64 --python-version 3.12 --only-binary :all: \
            -d "$work/wheels" -r "$list"
    done
    # hatchling asks for this one to install a checkout.
    $pip download --no-deps -d "$work/wheels" editables
}

# Links NAME.dll from assembly on stdin and the exports in NAME.def.
link_dll() {
    as -o "$1.o"
    objcopy -O pe-x86-64 "$1.o" "$1.obj"
    ld -m i386pep --shared -e 0 -o "$1.dll" "$1.obj" "$1.def"
}

# Qt needs two things of Windows that Wine 10 lacks.
step_dlls() {
    rm -rf "$work/dlls"
    mkdir "$work/dlls"
    cd "$work/dlls"

    # icuuc.dll forwards to conda's ICU, whose names carry a version.
    unzip -q "$work"/wheels/[pP]y[sS]ide6*.whl PySide6/Qt6Core.dll
    version=$(basename "$work"/icu/Library/bin/icuuc[0-9]*.dll | tr -dc 0-9)
    cp "$work/icu/Library/bin/icuuc$version.dll" "$work/icu/Library/bin/icudt$version.dll" .
    printf 'LIBRARY icuuc.dll\nEXPORTS\n' >icuuc.def
    objdump -p PySide6/Qt6Core.dll | awk -v v="$version" '
        /DLL Name:/ { icu = /icuuc/ }
        icu && $NF ~ /^(ucnv|UCNV)/ { print $NF " = icuuc" v "." $NF "_" v }' >>icuuc.def
    link_dll icuuc </dev/null

    # mscms.dll answers that there is no colour profile.
    printf 'LIBRARY mscms.dll\nEXPORTS\n' >mscms.def
    printf '%s = none\n' \
        GetColorProfileFromHandle CloseColorProfile WcsCreateIccProfile \
        OpenColorProfileW >>mscms.def
    printf '.globl none\nnone: xor %%eax,%%eax\nret\n' | link_dll mscms
}

step_prefix() {
    rm -rf "${work:?}/$prefix"
    "$checkout/tools/wine/inside.sh" true
    cp -a "$work/python" "$drive/python"
    cp "$work"/dlls/*.dll "$drive/windows/system32/"
    cp "$debian"/usr/share/fonts/truetype/dejavu/*.ttf \
        "$debian"/usr/share/fonts/truetype/wqy/* "$drive/windows/Fonts/"
    copy_checkout
    # shellcheck disable=SC2016 # expanded inside
    "$checkout/tools/wine/inside.sh" sh -ec '
        cd src
        wine python -m venv .venv
        install="wine .venv/Scripts/python.exe -m pip install"
        install="$install --no-compile --no-deps --no-index -f Z:/work/wheels"
        $install -r Z:/work/wheels/tests.txt
        $install -r Z:/work/wheels/dsh-0.1.5.txt --target .venv/dsh-0.1.5
        $install -e .'
}

mkdir -p "$work"
# shellcheck disable=SC2048,SC2086 # the names are meant to split
for step in ${*:-debian python wheels dlls prefix}; do
    case $step in
    debian | python) wanted=done ;;
    *) wanted=$(cat "$checkout"/requirements/*.lock | cksum) ;;
    esac
    [ "$(cat "$work/$step.done" 2>/dev/null)" = "$wanted" ] && continue
    echo "Setting up $step; its log is $work/$step.log" >&2
    ("step_$step") >"$work/$step.log" 2>&1
    echo "$wanted" >"$work/$step.done"
done
