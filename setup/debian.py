"""Unpacks what conda-forge lacks from Debian's packages into the cache, without root."""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cache import Cache
from console import SetupError

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

PACKAGES = ["chromium", "fonts-dejavu-core"]


def chromium(cache: Cache) -> Path | None:
    """A script that starts it with those of its libraries that the system lacks, if apt has one."""
    if not mirror():
        return None

    def fill(root: Path) -> None:
        unpack(cache, root, PACKAGES)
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


def mirror() -> str | None:
    """Where this machine's apt takes Debian from, if it does."""
    if not shutil.which("apt-get") or not KEYRING.exists():
        return None
    # Without --no-release-info, apt lists only the sources that it has already fetched.
    question = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    listed = subprocess.run(question, capture_output=True, text=True, check=False).stdout
    return next((uri for uri in listed.split() if uri.rstrip("/").endswith("/debian")), None)


def unpack(cache: Cache, root: Path, packages: Sequence[str], suites: Sequence[str] = ()) -> None:
    """Unpacks `packages` with what they need and this machine lacks.

    Given `suites`, it takes them from those, with all that they need, down to the C library.
    """
    with private_apt(cache, root, suites) as apt:
        apt.unpack(root, packages)


class Apt:
    """The machine's apt, with lists and downloads of its own."""

    def __init__(self, cache: Cache, state: Path, options: list[str]) -> None:
        self._cache = cache
        self._archives = state / "archives"
        self._options = options

    def versions(self, package: str) -> list[str]:
        """Those that the suites have, the newest first."""
        question = ["apt-cache", *self._options, "madison", package]
        listed = subprocess.run(question, capture_output=True, text=True, check=False).stdout
        return [line.split("|")[1].strip() for line in listed.splitlines()]

    def unpack(self, root: Path, packages: Sequence[str]) -> None:
        """With all that they need."""
        download = ["--download-only", "--reinstall", "--no-install-recommends", "--yes"]
        self._cache.run("apt-get", *self._options, "install", *download, *packages)
        self._extract(root)

    def unpack_alone(self, root: Path, packages: Sequence[str]) -> None:
        self._cache.run(
            "env", "-C", self._archives, "apt-get", *self._options, "download", *packages
        )
        self._extract(root)

    def _extract(self, root: Path) -> None:
        for package in self._archives.glob("*.deb"):
            self._cache.run("dpkg-deb", "--extract", package, root)
            package.unlink()


@contextmanager
def private_apt(cache: Cache, parent: Path, suites: Sequence[str] = ()) -> Iterator[Apt]:
    """It reads `suites` and prefers the last, or with none reads the machine's own sources."""
    with tempfile.TemporaryDirectory(dir=parent) as directory:
        state = Path(directory)
        for name in ["lists/partial", "archives/partial", "parts"]:
            (state / name).mkdir(parents=True)
        options: dict[str, Path | str] = {
            "Dir::State::Lists": state / "lists",
            "Dir::Cache": state,
            "Debug::NoLocking": "true",
        }
        if suites:
            lines = (f"deb [signed-by={KEYRING}] {mirror()} {suite} main\n" for suite in suites)
            (state / "sources.list").write_text("".join(lines))
            (state / "status").touch()
            options |= {
                "Dir::Etc::SourceList": state / "sources.list",
                "Dir::Etc::SourceParts": state / "parts",
                "Dir::Etc::PreferencesParts": state / "parts",
                "Dir::State::Status": state / "status",
                "APT::Default-Release": suites[-1],
            }
        flags = ["--quiet", *(f"--option={key}={value}" for key, value in options.items())]
        cache.run("apt-get", *flags, "update")
        yield Apt(cache, state, flags)
