# The setup.exe, on Windows from Git Bash or on Linux under Wine. Sourced by packaging/build.

fetch_windows_python() {
    command -v micromamba >/dev/null || fail "Please install micromamba; it fetches Python for Windows."
    rm -rf "$windows_python"
    micromamba create --quiet --yes --prefix "$windows_python" --platform win-64 \
        --override-channels --channel conda-forge --no-pyc "python=$python_version" >/dev/null
    rm -rf "${windows_python:?}"/{lib,bin} # Wine would take this lib for Lib
    install_dependencies --target "$windows_python/Lib/site-packages" \
        --python-platform x86_64-pc-windows-msvc --python-version "$python_version"
}

# This Python's licence text does not cover its DLLs, which are conda packages of their own.
add_library_licences() {
    local name package
    for name in bzip2 libexpat libffi liblzma libzlib vc14_runtime; do
        package=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$windows_python/conda-meta/$name"-*.json)
        cp -r "$package/info/licenses" "$work/bundle/tracemend/licenses/Python/$name"
    done
}

if [ "$(uname)" = Linux ]; then
    . packaging/windows/wine.sh
    need makensis:nsis
    fetch_windows_python
    new_wine_prefix "$root/$work/prefix"
    freeze with_wine env "WINEPATH=Z:$windows_python;Z:$windows_python/Library/bin" \
        wine "$windows_python/python.exe"
    add_library_licences
    target=amd64-unicode # runs without 32-bit Wine
else
    PATH="$PATH:/c/Program Files (x86)/NSIS"
    command -v makensis >/dev/null || fail "Please install NSIS: winget install NSIS.NSIS"
    freeze_natively "$python_version"
    target=x86-unicode # the only kind that NSIS for Windows comes with
fi

# sign FILE...: does nothing without a certificate.
sign() {
    [ -n "${WINDOWS_CERTIFICATE_FILE-}" ] || return 0
    local kits=("/c/Program Files (x86)/Windows Kits/10/bin"/*/x64/signtool.exe)
    [ -x "${kits[-1]}" ] || fail "Signing needs signtool, from the Windows SDK."
    "${kits[-1]}" sign -f "$WINDOWS_CERTIFICATE_FILE" -p "$WINDOWS_CERTIFICATE_PASSWORD" -fd SHA256 \
        ${WINDOWS_TIMESTAMP_URL:+-tr "$WINDOWS_TIMESTAMP_URL" -td SHA256} "$@"
}

installer=dist/tracemend-$version-setup.exe
sign "$work"/bundle/tracemend/*.exe
makensis -V2 -WX -NOCD -DVERSION="$version" -DTARGET="$target" -DINSTALLER="$installer" \
    packaging/windows/installer.nsi
sign "$installer"
echo "$installer"
