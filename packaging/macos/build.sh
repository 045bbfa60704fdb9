# The .app in a .dmg. Sourced by packaging/build.

[ "$(uname)" = Darwin ] || fail "The .dmg is built on a Mac: PyInstaller cannot build for another system."
xcode-select -p >/dev/null 2>&1 || fail "Please run this first: xcode-select --install"

# PyInstaller signs the app: with MACOS_SIGNING_IDENTITY if that is set, or else ad hoc.
freeze_natively "$python_version"

disk=$work/disk
rm -rf "$disk"
mkdir "$disk"
ditto "$work/bundle/Tracemend.app" "$disk/Tracemend.app"
ditto "$work/bundle/Tracemend.app/Contents/Resources/licenses" "$disk/licenses"
ln -s /Applications "$disk/Applications"

installer=dist/tracemend-$version-$(uname -m).dmg
hdiutil create -quiet -ov -format ULFO -volname Tracemend -srcfolder "$disk" "$installer"

if [ -n "${MACOS_SIGNING_IDENTITY-}" ]; then
    codesign --timestamp --sign "$MACOS_SIGNING_IDENTITY" "$installer"
    if [ -n "${APPLE_ID-}" ]; then
        xcrun notarytool submit "$installer" --wait \
            --apple-id "$APPLE_ID" --team-id "$APPLE_TEAM_ID" --password "$APPLE_APP_PASSWORD"
        xcrun stapler staple "$installer"
    fi
fi
echo "$installer"
