# Wine 10, from a Debian 13 root: the Wine 8 of Debian 12 cannot open a Qt window.
. "$root/packaging/chroot.sh"

wine_root=$root/build/roots/wine
windows_python=$root/build/windows/python

# with_wine COMMAND...: runs a Linux command that may call `wine`, then lets Wine shut down.
with_wine() {
    # Python under Wine cannot use a standard stream that is a file, so it gets pipes.
    # shellcheck disable=SC2016
    : | in_root "$wine_root" env WINEPREFIX="$wine_prefix" WINEDEBUG=-all XDG_RUNTIME_DIR=/run \
        WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d;ucrtbase=n,b' \
        sh -c '"$@"; status=$?; wineserver --wait; exit $status' sh "$@" 2>&1 | cat
}

# new_wine_prefix FOLDER: an empty Windows, which with_wine uses from then on.
new_wine_prefix() {
    make_root "$wine_root" trixie wine wine64 fonts-wine fonts-dejavu-core libfreetype6 libfontconfig1
    wine_prefix=$1
    rm -rf "$wine_prefix"
    with_wine wine wineboot --init >/dev/null
    # NumPy calls functions that Wine's own C runtime lacks.
    cp --remove-destination "$windows_python/ucrtbase.dll" "$wine_prefix/drive_c/windows/system32/"
}
