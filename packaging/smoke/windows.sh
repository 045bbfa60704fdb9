# Installs the setup.exe on this Windows, uses it and removes it, with any Tracemend that was there.

start_afresh windows
program=$(cygpath -u "$LOCALAPPDATA")/Programs/Tracemend
# Git Bash would take /S for a path.
silently() { MSYS_NO_PATHCONV=1 "$1" /S; }
registered() { reg query 'HKCU\Software\Classes\Tracemend.File' >/dev/null 2>&1; }

silently "dist/tracemend-$version-setup.exe"
registered || fail "The file type is not registered."
check_contents "$program"
check_command "$program/tracemend.exe"
WINDOW_SECONDS=15 check_window "$program/tracemend-gui.exe"

silently "$program/uninstall.exe" # returns at once, and goes on from a copy of itself
wait_for 60 "the program's folder to go" test ! -e "$program"
wait_for 10 "the file type to go" eval '! registered'
passed "it uninstalls"
