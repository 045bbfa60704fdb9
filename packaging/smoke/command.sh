# Unpacks the .deb without installing it, and runs the program from there. Needs no root or display.

start_afresh command
dpkg-deb --extract "dist/tracemend_${version}_$(dpkg --print-architecture).deb" "$work/unpacked"
cd "$files"
check_contents "$work/unpacked/opt/tracemend"
check_command "$work/unpacked/opt/tracemend/tracemend"
check_window "$work/unpacked/opt/tracemend/tracemend"
rm -rf "$work"
