# Sourced by the build and smoke scripts, after setup.sh.

version=$(sed -n 's/^__version__ = "\(.*\)".*/\1/p' "$root/viewer/version.py")

fail() {
    echo "$*" >&2
    exit 1
}

# need COMMAND:PACKAGE...: installs the Debian packages of the commands that are missing.
need() {
    local pair missing=
    for pair; do
        PATH=$PATH:/usr/sbin command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
    done
    # shellcheck disable=SC2086
    [ -z "$missing" ] || apt_install $missing
}

# need_packages PACKAGE...: the same for libraries. apt also knows a renamed one by its old name.
need_packages() {
    case $(apt-get --simulate --no-upgrade --no-install-recommends install "$@" 2>&1 || echo "Inst ") in
    *"Inst "*) apt_install "$@" ;;
    esac
}
