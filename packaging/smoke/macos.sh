# Copies the app out of the .dmg, uses its command, and has Launch Services open files in it.

start_afresh macos
app=$work/Tracemend.app
program=$app/Contents/MacOS/tracemend
hdiutil attach -quiet -nobrowse -mountpoint "$work/disk" "dist/tracemend-$version-$(uname -m).dmg"
ditto "$work/disk/Tracemend.app" "$app"
hdiutil detach -quiet "$work/disk"

codesign --verify --deep --strict "$app"
check_contents "$app"
check_command "$program"
WINDOW_SECONDS=15 check_window "$program"

# A compressed trace is unpacked into a temporary file, which shows that the event arrived.
mkdir "$work/temporary"
has_opened() { [ "$(find "$work/temporary" -name 'tracemend-*' | wc -l)" -ge "$1" ]; }
cp "$small" "$files/second.pt.trace.json.gz"
open --env "TMPDIR=$work/temporary" -a "$app" "$small"
wait_for 60 "the file to open at launch" has_opened 1
open -a "$app" "$files/second.pt.trace.json.gz"
wait_for 60 "the second file to open" has_opened 2
kill "$(pgrep -f "$program")"
passed "it takes the file-open event at launch and while running"
