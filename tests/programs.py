"""The outside programs that tests run. One that the machine lacks goes into the lab's cache, which needs no root."""

import os
import platform
import shlex
import shutil
import sys
from contextlib import suppress
from ctypes.util import find_library
from pathlib import Path

from harness.lab.install import debian
from harness.lab.install.programs import cached, conda_env, run

FROM_CONDA = {"npm": "nodejs=22", "java": "openjdk=17", "git": "git"}
FROM_DEBIAN = ("chromium", "fonts-liberation")
FONTS = """<fontconfig>
  <dir>{folder}/root/usr/share/fonts</dir>
  <cachedir>{folder}/fonts</cachedir>
  <alias><family>monospace</family><prefer><family>Liberation Mono</family></prefer></alias>
  <match><edit name="family" mode="append_last"><string>Liberation Sans</string></edit></match>
</fontconfig>"""


def provide(*names):
    """Puts these on PATH, after all that is there."""
    for name in names:
        if not shutil.which(name):
            os.environ["PATH"] += f"{os.pathsep}{conda_env(name, [FROM_CONDA[name]], print) / 'bin'}"


def chromium():
    """The browser's path, for Playwright. None stands for Playwright's own build."""
    if sys.platform == "linux" and not find_library("atomic"):  # which Playwright's own Node.js needs
        provide("npm")
        os.environ["PLAYWRIGHT_NODEJS_PATH"] = shutil.which("node")
    for name in ("chromium", "chromium-browser", "google-chrome"):
        # A snap has a /tmp of its own, so it cannot see the pages.
        if (program := shutil.which(name)) and not Path("/snap/bin", name.partition("-")[0]).exists():
            return program
    with suppress(OSError):
        if platform.freedesktop_os_release()["ID"] == "debian":
            return cached("chromium", [*FROM_DEBIAN, FONTS], _unpack_chromium, print) / "chromium"
    libraries = ["--with-deps"] if os.geteuid() == 0 and shutil.which("apt-get") else []
    run([sys.executable, "-m", "playwright", "install", *libraries, "--only-shell", "chromium"])
    return None


def _unpack_chromium(folder):
    root = folder / "root"
    debian.unpack(FROM_DEBIAN, root, with_needs=True)
    fonts = folder / "fonts.conf"
    fonts.write_text(FONTS.format(folder=folder))
    libraries = ":".join(sorted({str(library.parent) for library in root.glob("**/lib*.so*")}))
    command = ["env", f"LD_LIBRARY_PATH={libraries}", f"FONTCONFIG_FILE={fonts}"]
    program = folder / "chromium"
    program.write_text(
        f'#!/bin/sh\nexec {shlex.join([*command, f"{root}/usr/lib/chromium/chromium"])} "$@"\n'
    )
    program.chmod(0o755)
