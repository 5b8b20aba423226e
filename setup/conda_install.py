"""Installs conda-forge packages: conda_install.py DOWNLOADS PREFIX SPEC...

It runs by itself, in the virtual environment that has py-rattler.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

from console import say


async def install_specs(downloads: Path, prefix: Path, specs: list[str]) -> None:
    say(f"resolving {' '.join(specs)}")
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) // 10**6
    say(f"fetching and unpacking {len(records)} packages, {megabytes} MB")
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=True)


if __name__ == "__main__":
    try:
        asyncio.run(install_specs(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:  # noqa: BLE001 - py-rattler's errors share no other base
        sys.exit(f"setup: error: {error}")
    # py-rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
