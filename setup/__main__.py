"""Finds or installs the toolchain, and names its parts in a file of KEY=VALUE lines."""

import argparse
import os
import platform
import sys
from collections.abc import Collection
from pathlib import Path

if sys.version_info < (3, 10):  # noqa: UP036 - this is the check that makes it true
    sys.exit("setup: error: Python 3.10 or later is needed; name one with `make PYTHON=...`")

import activation
import conda_rocm
import debian
import debian_llvm
import debian_rocm
import files
import installed
import packages
from cache import Cache
from console import SetupError, UnavailableError, say

OTHER_LLVMS = {
    f"llvm{major}": major
    for major in [*packages.LLVM_RELEASES, *debian_llvm.SUITES]
    if major != installed.LLVM_MAJOR
}

EXTRAS = {
    **{name: f"LLVM {major}" for name, major in OTHER_LLVMS.items()},
    "checkers": "the linters and lit",
    "cuda": "the CUDA toolkit",
    "iree": "the releases of IREE that `make test` uses",
    "every-iree": "every release of IREE that is supported",
    "mpi": "Open MPI",
    "newest-rocm": "Debian's newest HIP, with its hipcc",
    "openmp": "the directory of libomptarget",
    "reports": "CMake, genhtml, pycobertura, ccache, sccache and Chromium",
    "only-llvm": "nothing, and leave out ROCm",
}


def choose_llvm(cache: Cache, previous: Path | None, only_cache: bool) -> Path:
    """The path of llvm-config."""
    if (wanted := os.environ.get("LLVM_CONFIG")) and not only_cache:
        config = installed.program(wanted)
        if fault := installed.llvm_fault(config, installed.LLVM_MAJOR):
            raise SetupError(
                f"LLVM_CONFIG is {wanted}, but {fault}; mend that, or unset it. "
                "`gpupgo build-plugin` adds other compilers after the build"
            )
        return config
    return find_or_install_llvm(cache, previous, only_cache, installed.LLVM_MAJOR)


def find_or_install_llvm(cache: Cache, previous: Path | None, only_cache: bool, major: int) -> Path:
    install = debian_llvm.install if major in debian_llvm.SUITES else packages.llvm
    if only_cache or (previous and cache.holds(previous)):
        return install(cache, major)
    return installed.find_llvm(previous, major) or install(cache, major)


def choose_rocm(cache: Cache, previous: Path | None, only_cache: bool, llvm_bin: Path) -> Path:
    """The root of ROCm."""
    if only_cache or (previous and cache.holds(previous) and not os.environ.get("ROCM_PATH")):
        return conda_rocm.install(cache, llvm_bin)
    return installed.find_rocm(previous, llvm_bin) or conda_rocm.install(cache, llvm_bin)


def choose_cuda(cache: Cache, only_cache: bool) -> Path:
    """The root of the CUDA toolkit."""
    wanted = os.environ.get("CUDA_PATH")
    if wanted and not only_cache:
        if not (fault := installed.cuda_fault(Path(wanted))):
            return Path(wanted).absolute()
        say(f"not using CUDA_PATH: {fault}")
    return packages.cuda(cache)


def choose_mpirun(cache: Cache, previous: Path | None, only_cache: bool) -> Path:
    if only_cache or (previous and cache.holds(previous) and not os.environ.get("MPIRUN")):
        return packages.mpirun(cache)
    return installed.find_mpirun(previous) or packages.mpirun(cache)


def read_settings(file: Path) -> dict[str, Path]:
    lines = file.read_text().splitlines() if file.exists() else []
    return {key: Path(value) for key, _, value in (line.partition("=") for line in lines) if value}


def write_settings(file: Path, settings: dict[str, Path]) -> None:
    files.replace(file, "".join(f"{key}={value}\n" for key, value in settings.items()))


def set_up(file: Path, only_cache: bool, extras: Collection[str]) -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SetupError("ROCm, and so gpupgo, needs Linux on x86-64")
    cache = Cache()
    previous = read_settings(file)
    llvm_config = choose_llvm(cache, previous.get("LLVM_CONFIG"), only_cache)
    if "only-llvm" in extras:
        write_settings(file, previous | {"LLVM_CONFIG": llvm_config})
        return
    llvm_bin = installed.llvm_directory(llvm_config, "--bindir")
    rocm = choose_rocm(cache, previous.get("ROCM_PATH"), only_cache, llvm_bin)
    settings = {key: path for key, path in previous.items() if path.exists()} | {
        "LLVM_CONFIG": llvm_config,
        "LLVM_BIN": llvm_bin,
        "ROCM_PATH": rocm,
        "FILECHECK": installed.file_check(llvm_bin),
    }
    if "checkers" in extras:
        settings |= packages.checkers(cache)
    if "cuda" in extras:
        settings["CUDA_PATH"] = choose_cuda(cache, only_cache)
    if "iree" in extras or "every-iree" in extras:
        for version in packages.IREE_ALL if "every-iree" in extras else packages.IREE_TESTED:
            major, minor, _ = version.split(".")
            settings[f"IREE_{major}_{minor}"] = packages.iree(cache, version)
    if "mpi" in extras:
        settings["MPIRUN"] = choose_mpirun(cache, previous.get("MPIRUN"), only_cache)
    if "newest-rocm" in extras:
        settings |= debian_rocm.install(cache)
    if "openmp" in extras:
        settings["OFFLOAD_LIB"] = installed.find_offload(llvm_bin) or packages.offload(cache)
    for name in OTHER_LLVMS.keys() & extras:
        key = name.upper()
        chosen = previous.get(f"{key}_CONFIG")
        config = find_or_install_llvm(cache, chosen, only_cache, OTHER_LLVMS[name])
        settings[f"{key}_CONFIG"] = config
        settings[f"{key}_BIN"] = installed.llvm_directory(config, "--bindir")
        settings[f"{key}_FILECHECK"] = installed.file_check(settings[f"{key}_BIN"])
    if "reports" in extras:
        settings |= packages.build_tools(cache)
        browser = installed.find_chromium(previous.get("CHROMIUM"))
        if browser := browser or debian.chromium(cache):
            settings["CHROMIUM"] = browser
    activation.write(file.parent, llvm_bin, rocm)
    if settings != previous:
        write_settings(file, settings)
        say(f"using LLVM in {llvm_bin.parent} and ROCm in {rocm}; wrote {file}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="setup", description=__doc__)
    parser.add_argument("file", type=Path, help="the file to write; its choices are kept")
    parser.add_argument(
        "--toolchain",
        choices=["auto", "cache"],
        default="auto",
        help="whether to prefer an installed LLVM and ROCm, or to use only the cache",
    )
    for name, what in EXTRAS.items():
        parser.add_argument(f"--{name}", action="store_true", help=f"add {what}")
    arguments = parser.parse_args()
    extras = [name for name in EXTRAS if getattr(arguments, name.replace("-", "_"))]
    try:
        set_up(arguments.file, arguments.toolchain == "cache", extras)
    except UnavailableError as error:
        say(f"error: {error}")
        sys.exit(os.EX_UNAVAILABLE)
    except (SetupError, OSError) as error:
        sys.exit(f"setup: error: {error}")
    except KeyboardInterrupt:
        sys.exit("setup: interrupted; run it again to go on")


if __name__ == "__main__":
    main()
