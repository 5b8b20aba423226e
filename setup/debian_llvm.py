"""The versions of LLVM whose headers only Debian's rolling suites have.

No version is pinned, since those suites keep only their newest. The programs need a newer C library
than most machines have, so they get the suite's own.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import debian
import python_environment
from cache import Cache
from console import SetupError, UnavailableError

SUITES = {23: ["sid"], 24: ["sid", "experimental"]}
PARTS = ["clang-{}", "clang-tools-{}", "libclang-rt-{}-dev", "lld-{}", "llvm-{}-dev"]
PATCHELF = ["patchelf==0.19.3.0"]

LIBRARIES = "usr/lib/x86_64-linux-gnu"

# C23's versions of these differ only in reading "0b", and glibc has them from 2.38.
NEW_IN_C23 = ["strtol", "strtoll", "strtoul", "strtoull", "sscanf"]


def install(cache: Cache, major: int) -> Path:
    """The path of llvm-config."""
    packages = [part.format(major) for part in PARTS]
    prefix = f"usr/lib/llvm-{major}"

    def fill(root: Path) -> None:
        remedy = f"install it with its headers, so that llvm-config-{major} is on PATH"
        if not debian.mirror():
            raise UnavailableError(f"LLVM {major} can be fetched only with Debian's apt; {remedy}")
        try:
            debian.unpack(cache, root, packages, SUITES[major])
        except SetupError as error:
            cause = f"apt cannot fetch LLVM {major} from Debian, for the reason above"
            raise UnavailableError(f"{cause}; {remedy}") from error
        # Programs that this clang compiles are for this machine, and take its C and C++ libraries.
        for unwanted in ["usr/lib/gcc", "usr/include/c++", "usr/lib32", "usr/share"]:
            shutil.rmtree(root / unwanted, ignore_errors=True)
        for archive in (root / prefix / "lib").glob("*.a"):
            archive.unlink()
        use_own_libraries(cache, root, root / prefix)
        renames = [f"--redefine-sym=__isoc23_{name}={name}" for name in NEW_IN_C23]
        for archive in (root / prefix).glob("lib/clang/*/lib/*/libclang_rt.profile*.a"):
            cache.run(root / prefix / "bin/llvm-objcopy", *renames, archive)

    return cache.entry(f"llvm{major}", packages, fill) / prefix / "bin/llvm-config"


def use_own_libraries(cache: Cache, root: Path, prefix: Path, others: Sequence[Path] = ()) -> None:
    """Makes LLVM's programs, and `others`, start with the libraries under `root`."""
    patchelf = python_environment.scripts(cache, "patchelf", PATCHELF) / "patchelf"
    libraries = root / LIBRARIES
    # A library with a search path of its own would not inherit the program's.
    for pattern in ["libLLVM*.so*", "libclang*.so*"]:
        cache.run(patchelf, "--remove-rpath", *_binaries(root, f"usr/lib/**/{pattern}"))
    loader = ["--set-interpreter", str(libraries / "ld-linux-x86-64.so.2")]
    search = ["--force-rpath", "--set-rpath", f"{libraries}:{prefix / 'lib'}"]
    cache.run(patchelf, *loader, *search, *_binaries(prefix, "bin/*"), *others)


def _binaries(directory: Path, pattern: str) -> list[Path]:
    def is_elf(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"

    files = (path for path in directory.glob(pattern) if path.is_file() and not path.is_symlink())
    return list(filter(is_elf, files))
