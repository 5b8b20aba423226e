"""Runs the passes under opt and checks their IR. `make test-lit` supplies the tools."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import lit.formats
from lit.LitConfig import LitConfig
from lit.TestingConfig import TestingConfig

ROOT = Path(__file__).resolve().parent.parent


def required(run: LitConfig, path: Path) -> str:
    if not path.exists():
        run.fatal(f"{path} does not exist; run `make test-lit`")
    return shlex.quote(str(path))


def setting(run: LitConfig, name: str) -> Path:
    if name not in os.environ:
        run.fatal(f"{name} is not set; run `make test-lit`")
    return Path(os.environ[name])


def configure(suite: TestingConfig, run: LitConfig) -> None:
    llvm = setting(run, "LLVM_BIN")
    filecheck = setting(run, "FILECHECK")
    products = ROOT / "target" / "release"
    plugin = required(run, products / "libgpupgo.so")
    opt = required(run, llvm / "opt")
    launcher = required(run, ROOT / "lit" / "faults" / "Inputs" / "launch.py")
    version = subprocess.check_output([llvm / "llvm-config", "--version"], text=True)
    suite.available_features.add(f"llvm{version.partition('.')[0]}")
    # On AMDGPU, 19's own pgo-instr-gen leaves calls that do not verify, until we replace them.
    verify = "" if "llvm19" in suite.available_features else "-verify-each"

    suite.name = "gpupgo"
    suite.test_format = lit.formats.ShTest()
    suite.suffixes = [".ll", ".mlir", ".test"]
    suite.excludes = ["Inputs"]
    suite.test_source_root = str(ROOT / "lit")
    suite.test_exec_root = str(ROOT / "target" / "lit")
    # `not` lies beside FileCheck.
    tools = [str(llvm), str(filecheck.parent), os.environ["PATH"]]
    suite.environment["PATH"] = os.pathsep.join(tools)
    suite.environment["ROCM_PATH"] = str(setting(run, "ROCM_PATH"))
    suite.substitutions += [
        ("%opt", f"{opt} -load-pass-plugin={plugin} {verify} -S"),
        ("%gfx1100", "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100"),
        ("%gfx942", "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx942"),
        ("%sm_90", "-mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -mattr=+ptx80"),
        ("%sm_75", "-mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -mattr=+ptx80"),
        ("%ptxas", required(run, setting(run, "CUDA_PATH") / "bin" / "ptxas")),
        ("%launch", f"{shlex.quote(sys.executable)} {launcher} {plugin} %t"),
        ("%front-door", plugin),
        ("%passes", required(run, products / "libgpupgo_passes.so")),
        ("%shim22", required(run, products / "libgpupgo_llvm22.so")),
        ("%iree-3.5", required(run, setting(run, "IREE_3_5"))),
        ("%iree-3.14", required(run, setting(run, "IREE_3_14"))),
        ("FileCheck", required(run, filecheck)),
    ]


# lit runs this file with these two names defined.
configure(globals()["config"], globals()["lit_config"])
