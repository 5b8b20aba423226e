"""Debian's newest ROCm, whole: HIP, ROCr, comgr, hipcc and the clang that they were built for.

It needs a newer C library than most machines have, and so do the programs that link to it. So its
clang builds them against the suite's own.
"""

from pathlib import Path

import debian
import debian_llvm
from cache import Cache
from console import SetupError

SUITES = ["sid", "experimental"]
# The machine's own Python could not load this HIP.
PACKAGES = ["hipcc", "python3"]

# CMake would put this before the C++ library's headers, and it holds the C library's too.
CMAKE_INCLUDE = "${_IMPORT_PREFIX}/include"


def install(cache: Cache) -> dict[str, Path]:
    """Its parts, by the variable that names each."""

    def fill(root: Path) -> None:
        if not debian.mirror():
            raise SetupError("the newest HIP and its hipcc can be fetched only with Debian's apt")
        with debian.private_apt(cache, root, SUITES) as apt:
            apt.unpack(root, PACKAGES)
            # Its headers and FileCheck.
            apt.unpack_alone(root, [f"{_llvm_prefix(root).name}-{it}" for it in ["dev", "tools"]])
        prefix, libraries = _llvm_prefix(root), root / debian_llvm.LIBRARIES
        for name in ["bin", "include", "lib", "lib64"]:
            (root / name).symlink_to(f"usr/{name}")
        programs = [root / "usr/bin/hipcc", root / "usr/bin/hipconfig"]
        programs.append((root / "usr/bin/python3").resolve())
        debian_llvm.use_own_libraries(cache, root, prefix, programs)
        _lay_out(root / "rocm", root / "usr", prefix, libraries)
        flags = [
            f"--sysroot={root}",
            f"-Wl,--dynamic-linker={libraries}/ld-linux-x86-64.so.2",
            f"-Wl,--disable-new-dtags,-rpath,{libraries}",
        ]
        (prefix / "bin/x86_64-pc-linux-gnu.cfg").write_text("".join(f'"{f}"\n' for f in flags))

    root = cache.entry("debian-rocm", [*PACKAGES, CMAKE_INCLUDE], fill)
    return {
        "NEWEST_ROCM": root / "rocm",
        "NEWEST_ROCM_LLVM": _llvm_prefix(root) / "bin",
        "NEWEST_ROCM_PYTHON": root / "usr/bin/python3",
        "HIPCC": root / "usr/bin/hipcc",
    }


def _llvm_prefix(root: Path) -> Path:
    """The LLVM that has the device libraries."""
    for bitcode in root.glob("usr/lib/llvm-*/lib/clang/*/amdgcn"):
        return bitcode.parents[3]
    raise SetupError("Debian's hipcc no longer brings device libraries where clang looks for them")


def _lay_out(rocm: Path, usr: Path, llvm: Path, libraries: Path) -> None:
    """As /opt/rocm is, for --rocm-path."""
    links = {
        "amdgcn": next(llvm.glob("lib/clang/*/amdgcn")),
        "include/hip": usr / "include/hip",
        "include/hsa": usr / "include/hsa",
        "lib": libraries,
        "llvm": llvm,
        "share": usr / "share",
    }
    (rocm / "include").mkdir(parents=True)
    for name, target in links.items():
        (rocm / name).symlink_to(target)
    for file in libraries.glob("cmake/hip-lang/*.cmake"):
        file.write_text(file.read_text().replace(CMAKE_INCLUDE, str(rocm / "include")))
