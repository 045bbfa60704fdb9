# Small Debian systems in folders, to test in and to run Wine from. They need root.

# make_root FOLDER SUITE [PACKAGE...]: does nothing if FOLDER is already complete.
make_root() (
    folder=$1 suite=$2
    shift 2
    [ ! -e "$folder/.complete" ] || return 0
    [ "$(id -u)" = 0 ] || fail "This step sets up a Debian root, so run it with sudo."
    need debootstrap:debootstrap
    rm -rf "$folder"
    mkdir -p "$folder"
    mirror=${DEBIAN_MIRROR:-$(debian_mirror)}
    echo "Setting up Debian $suite in $folder" >&2
    # With no mirror, as on Ubuntu, debootstrap takes its own default.
    debootstrap --variant=minbase "$suite" "$folder" ${mirror:+"$mirror"} >/dev/null
    [ $# = 0 ] || in_root "$folder" apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    touch "$folder/.complete"
)

debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1
}

# in_root FOLDER COMMAND...: with a bare environment, and the checkout at its usual path.
# The mounts and the processes belong to private namespaces, so they end with the command.
in_root() {
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child sh -euc '
        folder=$1 checkout=$2
        shift 2
        mkdir -p "$folder$checkout"
        mount --bind "$checkout" "$folder$checkout"
        mount --rbind /dev "$folder/dev"
        mount -t proc proc "$folder/proc"
        chroot "$folder" env -i -C "$PWD" HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
            PATH=/usr/sbin:/usr/bin DISPLAY="${DISPLAY-}" XAUTHORITY="${XAUTHORITY-}" "$@"
    ' sh "$1" "$root" "${@:2}"
}
