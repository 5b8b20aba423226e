"""Writes `activate`, which gives a shell the built gpupgo and a clang that finds the chosen HIP."""

import shlex
from pathlib import Path

from files import replace

COMPILERS = ["clang", "clang++"]
TOOLS = ["llvm-cov", "llvm-profdata", "opt"]


def write(target: Path, llvm_bin: Path, rocm: Path) -> None:
    """Sets only PATH: ROCm's directory of libraries would hide the system's from other programs."""
    target = target.absolute()
    # Clang takes the options that start with $ only when it links.
    options = [f"--rocm-path={rocm}", f"-L{rocm}/lib", "$-Xlinker", f"$-rpath={rocm}/lib"]
    finds_hip = target / "bin" / "hip.cfg"
    replace(finds_hip, shlex.join(options) + "\n")
    for name in COMPILERS + TOOLS:
        command = [str(llvm_bin / name), *([f"--config={finds_hip}"] if name in COMPILERS else [])]
        replace(target / "bin" / name, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', 0o755)
    directories = shlex.quote(f"{target / 'release'}:{target / 'bin'}")
    replace(target / "activate", f'export PATH={directories}:"$PATH"\n')
