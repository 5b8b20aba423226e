"""Virtual environments in the cache, also for a Python that lacks ensurepip."""

import importlib.util
import sys
import venv
from pathlib import Path

from cache import Cache
from console import SetupError

# Where distributions that take ensurepip out keep pip's wheel.
WHEELS = Path("/usr/share/python-wheels")


def scripts(cache: Cache, name: str, requirements: list[str]) -> Path:
    """The bin directory of an environment that holds pip and `requirements`."""

    def fill(root: Path) -> None:
        venv.create(root, symlinks=True)
        _add_pip(cache, root)
        cache.run(root / "bin/python", "-m", "pip", "install", *requirements)

    # An environment lasts only as long as the Python that made it.
    return cache.entry(name, [*requirements, sys.base_prefix, sys.version], fill) / "bin"


def _add_pip(cache: Cache, root: Path) -> None:
    python = root / "bin/python"
    if importlib.util.find_spec("ensurepip"):
        cache.run(python, "-m", "ensurepip")
    elif importlib.util.find_spec("pip"):
        site_packages = next(root.glob("lib/*/site-packages"))
        cache.run(sys.executable, "-m", "pip", "install", "--target", site_packages, "pip")
    elif wheel := next(WHEELS.glob("pip-*.whl"), None):
        cache.run(python, wheel / "pip", "install", "--no-index", wheel)
    else:
        raise SetupError(
            f"{sys.executable} has neither pip nor ensurepip; install one (on Debian and Ubuntu, "
            "python3-venv), or name another Python with `make PYTHON=...`"
        )
