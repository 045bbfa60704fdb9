# Installs the .deb in a minimal Debian without Python, uses it and removes it. Needs root.
. packaging/chroot.sh
. packaging/smoke/screen.sh

suite=${2:-bookworm}
installer=$root/dist/tracemend_${version}_$(dpkg --print-architecture).deb
[ -e "$installer" ] || fail "Please run this first: packaging/build deb"
size=$(stat -c %s "$installer")
[ "$size" -lt 80000000 ] || fail "The package is too large: $size bytes."
passed "the package has $size bytes"

make_root "$root/build/roots/$suite" "$suite"
start_afresh deb
system=$work/system
cp -a "$root/build/roots/$suite" "$system"
inside() { in_root "$system" "$@"; }
apt_inside() { inside apt-get -y -qq --no-install-recommends "$@" >>"$work/apt.log" 2>&1; }
start_screen

apt_inside install "$installer"
[ -z "$(find "$system"/usr/{bin,lib} -name 'python*' -o -name 'libpython*')" ] || fail "Python got in."
passed "it installs on $suite, without Python"
check_contents "$system/opt/tracemend"
with_workers check_command inside tracemend

apt_inside install libglib2.0-bin # for gio, which file browsers open files with
expect 0 x-pytorch-memory-snapshot inside gio info "$root/resources/samples/memory-snapshot.pickle"
# The pipe stays open for as long as the program that gio started.
# shellcheck disable=SC2016
open_file() { inside sh -c 'gio open "$1" | cat' sh "$1" & }

open_file "$small"
see_timeline small
open_file "$large"
wait_for 20 "a second window" has_windows 2
passed "a second file gets a second window"
close_windows

times=()
for _ in 1 2 3 4 5; do
    start=$(milliseconds)
    open_file "$small"
    wait_for 20 "a window" has_windows 1
    times+=($(($(milliseconds) - start)))
    close_windows
done
median=$(printf '%s\n' "${times[@]}" | sort -n | sed -n 3p)
[ "$median" -lt 2000 ] || fail "The window is slow to appear: ${times[*]} ms."
passed "the window appears in $median ms (median of ${times[*]})"

open_file "$large"
see_timeline large
save_from_window
close_windows
[ ! -e "$system/root/.local/state/tracemend/tracemend.log" ] || fail "The program logged an error."

apt_inside purge tracemend
# A package may not touch home folders, so the settings stay.
left=$(cd "$system" && find etc opt usr var -iname '*tracemend*' -o -iname '*pytorch*' 2>/dev/null || true)
left+=$(grep -rlisE 'tracemend|pytorch' "$system"/usr/share/{applications,icons,mime} || true)
[ -z "$left" ] || fail "Left behind: $left"
passed "it uninstalls with nothing left"
rm -rf "$system"
