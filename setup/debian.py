"""Unpacks Debian's Chromium into the cache, without root. conda-forge has none."""

import shlex
import shutil
from pathlib import Path

from cache import Cache
from console import SetupError

PACKAGES = ["chromium", "fonts-dejavu-core"]


def chromium(cache: Cache) -> Path:
    """A script that starts it with those of its libraries that the system lacks."""
    if not shutil.which("apt-get"):
        raise SetupError("the tests need Chromium or Chrome; install one, or name it in CHROMIUM")

    def fill(root: Path) -> None:
        _unpack(cache, root)
        browser = root / "usr/lib/chromium/chromium"
        if not browser.exists():
            raise SetupError("apt has no Chromium to unpack; install one, or name it in CHROMIUM")
        (root / "fonts.conf").write_text(
            '<fontconfig><dir prefix="relative">usr/share/fonts</dir><dir>/usr/share/fonts</dir>'
            '<cachedir prefix="xdg">fontconfig</cachedir></fontconfig>\n'
        )
        directories = sorted({str(path.parent) for path in root.glob("**/x86_64-*/**/*.so*")})
        command = [
            "env",
            f"LD_LIBRARY_PATH={':'.join([str(browser.parent), *directories])}",
            f"FONTCONFIG_FILE={root / 'fonts.conf'}",
            str(browser),
        ]
        (root / "chromium").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (root / "chromium").chmod(0o755)

    return cache.entry("chromium", PACKAGES, fill) / "chromium"


def _unpack(cache: Cache, root: Path) -> None:
    state = root / "apt"
    for name in ["lists/partial", "archives/partial"]:
        (state / name).mkdir(parents=True)
    apt = [
        "apt-get",
        "--quiet",
        f"--option=Dir::State::Lists={state / 'lists'}",
        f"--option=Dir::Cache={state}",
        "--option=Debug::NoLocking=true",
    ]
    cache.run(*apt, "update")
    download = ["--download-only", "--reinstall", "--no-install-recommends", "--yes"]
    cache.run(*apt, "install", *download, *PACKAGES)
    for package in (state / "archives").glob("*.deb"):
        cache.run("dpkg-deb", "--extract", package, root)
    shutil.rmtree(state)
