"""The name, icon and version of the program, in the forms that Windows and macOS read."""

import plistlib
from pathlib import Path
from typing import Any


def icon(root: Path, target: Path) -> str:
    """The ending of `target` chooses the format: .ico or .icns."""
    from PIL import Image

    with Image.open(root / "resources" / "icon.png") as image:
        image.save(target)
    return str(target)


def info_plist(root: Path, version: str) -> dict[str, Any]:
    fixed = plistlib.loads((root / "packaging" / "macos" / "Info.plist").read_bytes())
    return {**fixed, "CFBundleShortVersionString": version, "CFBundleVersion": version}


def windows_version(version: str) -> object:
    from PyInstaller.utils.win32 import versioninfo as info

    numbers = (*(int(part) for part in version.split(".")), 0)
    strings = {
        "FileDescription": "Tracemend",  # what "Open with" and the task manager show
        "ProductName": "Tracemend",
        "FileVersion": version,
        "ProductVersion": version,
    }
    table = info.StringTable("040904B0", [info.StringStruct(*pair) for pair in strings.items()])
    english_unicode = info.VarStruct("Translation", [0x0409, 0x04B0])
    return info.VSVersionInfo(
        info.FixedFileInfo(numbers, numbers),
        [info.StringFileInfo([table]), info.VarFileInfo([english_unicode])],
    )
