"""The cache of installed tools, which stays sound when set-up is interrupted or runs twice."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from console import SetupError, say


class Cache:
    def __init__(self) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME", ""))
        self.root = (home if home.is_absolute() else Path.home() / ".cache") / "gpupgo"
        self._lock: int | None = None

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.root)

    def entry(self, name: str, contents: Sequence[str], fill: Callable[[Path], None]) -> Path:
        """The directory that holds `contents`, which `fill` makes if it is not yet whole.

        Installed files record their own paths, so an entry cannot be made elsewhere and moved in.
        It counts only once its mark is written.
        """
        digest = hashlib.sha256("\n".join(contents).encode()).hexdigest()
        directory = self.root / f"{name}-{digest[:12]}"
        mark = directory / ".complete"
        if not mark.exists():
            self._take_lock()
        if not mark.exists():
            say(f"installing {name} into {directory}")
            if directory.exists():
                shutil.rmtree(directory)
            directory.mkdir()
            fill(directory)
            mark.touch()
        return directory

    def run(self, *command: str | Path) -> None:
        """Runs an installer. It shares the lock, so that it keeps it if it outlives set-up."""
        inherited = [] if self._lock is None else [self._lock]
        finished = subprocess.run(command, stdout=sys.stderr, pass_fds=inherited, check=False)
        if finished.returncode != 0:
            raise SetupError(
                f"`{' '.join(map(str, command))}` failed with status {finished.returncode}; "
                "check the network and the free space, then run make again"
            )

    def _take_lock(self) -> None:
        """Holds the lock until set-up ends."""
        if self._lock is not None:
            return
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.root / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise SetupError(f"{error}; set XDG_CACHE_HOME to a directory of yours") from error
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another set-up that is filling {self.root}")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
