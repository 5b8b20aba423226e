"""Finds an installed LLVM and ROCm, and tells whether they are complete."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from console import say

LLVM_MAJOR = 22

LLVM_PROGRAMS = [
    "clang++",
    "clang-linker-wrapper",
    "clang-offload-bundler",
    "llc",
    "lld",
    "llvm-cov",
    "llvm-mc",
    "llvm-objdump",
    "llvm-profdata",
    "opt",
]

ROCM_FILES = [
    "amdgcn/bitcode/ockl.bc",
    "include/hip/hip_runtime.h",
    "include/hsa/hsa.h",
    "lib/libamdhip64.so",
]

CUDA_FILES = [
    "bin/fatbinary",
    "bin/nvlink",
    "bin/ptxas",
    "include/cuda_runtime.h",
    "include/curand_mtgp32_kernel.h",
    "nvvm/libdevice",
]

PROBE = """
#include <hip/hip_runtime.h>
__global__ void probe(float *x) { x[threadIdx.x] = sinf(*x); }
"""


def program(name: str) -> Path:
    return Path(shutil.which(name) or name).absolute()


def llvm_directory(config: Path, option: str) -> Path:
    return Path(_ask(config, option))


def file_check(llvm_bin: Path) -> Path:
    apart = llvm_bin.parent / "libexec/llvm/FileCheck"
    return apart if apart.exists() else llvm_bin / "FileCheck"


def llvm_fault(config: Path, major: int) -> str | None:
    """Why this LLVM will not do, if it will not."""
    try:
        version = _ask(config, "--version")
        if not version.startswith(f"{major}."):
            return f"it is LLVM {version}, not {major}"
        if "AMDGPU" not in _ask(config, "--targets-built").split():
            return "it was built without the AMDGPU target"
        llvm_bin = llvm_directory(config, "--bindir")
        return _missing(
            *(llvm_bin / name for name in LLVM_PROGRAMS),
            file_check(llvm_bin),
            llvm_directory(config, "--includedir") / "llvm/Passes/PassBuilder.h",
            llvm_directory(config, "--libdir") / f"libLLVM-{major}.so",
        ) or _missing(_profile_runtime(llvm_bin / "clang++"))
    except (OSError, subprocess.CalledProcessError) as error:
        return f"it does not run ({error})"


def cuda_fault(root: Path) -> str | None:
    """Why this CUDA toolkit will not do, if it will not."""
    return _missing(*(root / name for name in CUDA_FILES))


def find_llvm(previous: Path | None, major: int) -> Path | None:
    """The llvm-config of the first complete LLVM."""
    candidates = [
        previous,
        Path(f"/usr/lib/llvm-{major}/bin/llvm-config"),
        shutil.which(f"llvm-config-{major}"),
        shutil.which("llvm-config"),
    ]
    return _first_sound(candidates, lambda config: llvm_fault(config, major))


def find_rocm(previous: Path | None, llvm_bin: Path) -> Path | None:
    """The first complete ROCm whose headers and device libraries suit this clang."""

    def fault(rocm: Path) -> str | None:
        missing = _missing(*(rocm / name for name in ROCM_FILES))
        # The probe takes a second, and the previous choice has passed it.
        return missing or (None if rocm == previous else compile_fault(rocm, llvm_bin, PROBE))

    wanted = os.environ.get("ROCM_PATH")
    if wanted and not Path(wanted).exists():
        say(f"not using ROCM_PATH: {wanted} does not exist")
    return _first_sound([wanted, previous, "/opt/rocm"], fault)


def find_mpirun(previous: Path | None) -> Path | None:
    """The first mpirun that is Open MPI's, since the tests pass its options."""

    def fault(mpirun: Path) -> str | None:
        try:
            return None if "Open MPI" in _ask(mpirun, "--version") else "it is not Open MPI's"
        except (OSError, subprocess.CalledProcessError) as error:
            return f"it does not run ({error})"

    return _first_sound([os.environ.get("MPIRUN"), previous, shutil.which("mpirun")], fault)


def find_offload(llvm_bin: Path) -> Path | None:
    """The first directory that has libomptarget."""
    places = [
        os.environ.get("OFFLOAD_LIB"),
        llvm_bin.with_name("lib"),
        f"/usr/lib/llvm-{LLVM_MAJOR}/lib",
    ]
    found = (Path(place).absolute() for place in places if place)
    return next((place for place in found if (place / "libomptarget.so").exists()), None)


def find_chromium(previous: Path | None) -> Path | None:
    """The first that starts, as Ubuntu's may only be a script that asks for a snap."""

    def fault(browser: Path) -> str | None:
        try:
            return None if "Chrom" in _ask(browser, "--version") else "it is not Chromium"
        except (OSError, subprocess.CalledProcessError) as error:
            return f"it does not run ({error})"

    on_path = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    return _first_sound([os.environ.get("CHROMIUM"), previous, *on_path], fault)


def compile_fault(rocm: Path, llvm_bin: Path, source: str) -> str | None:
    """Why this clang cannot compile `source` with this ROCm, if it cannot."""
    options = ["-xhip", "--offload-arch=gfx942", f"--rocm-path={rocm}", "-c", "-o", os.devnull]
    compiled = subprocess.run(
        [llvm_bin / "clang++", *options, "-"],
        input=source,
        capture_output=True,
        text=True,
        check=False,
    )
    if compiled.returncode == 0:
        return None
    errors = (line for line in compiled.stderr.splitlines() if "error" in line)
    return f"clang {LLVM_MAJOR} cannot compile a kernel with it ({next(errors, 'no message')})"


def _first_sound(
    candidates: Iterable[str | Path | None], fault_of: Callable[[Path], str | None]
) -> Path | None:
    paths = dict.fromkeys(Path(candidate).absolute() for candidate in candidates if candidate)
    for path in filter(Path.exists, paths):
        fault = fault_of(path)
        if fault is None:
            return path
        say(f"not using {path}: {fault}")
    return None


def _profile_runtime(clang: Path) -> Path:
    """The host's profile library, at the path where the driver expects it."""
    builtins = Path(_ask(clang, "--rtlib=compiler-rt", "--print-libgcc-file-name"))
    return builtins.with_name(builtins.name.replace("builtins", "profile"))


def _missing(*paths: Path) -> str | None:
    return next((f"{path} is missing" for path in paths if not path.exists()), None)


def _ask(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
