"""Gives LLVM IR straight to the back end, and runs the kernel `k` on the simulator.

Usage: launch.py PLUGIN PREFIX plugin|stock ARCH FILE FLAG...

Eight lanes run. The kernel takes eight words of 0, and this prints them afterwards.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

LANES = 8
# The plugin changes only modules that count.
TABLE = "@__llvm_offload_prf_0 = protected addrspace(1) constant i64 0\n"


def build(plugin: str, prefix: str, kind: str, arch: str, source: str, *flags: str) -> None:
    target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", "-Wno-override-module"]
    only_back_end = ["-Xclang", "-disable-llvm-passes", "-c", "-xir", "-", "-o", f"{prefix}.o"]
    load_plugin = {"plugin": [f"-fpass-plugin={plugin}"], "stock": []}[kind]
    text = Path(source).read_text() + TABLE
    command = ["clang", *target, *only_back_end, *load_plugin, *flags]
    subprocess.run(command, input=text, text=True, check=True)
    subprocess.run(["ld.lld", "-shared", f"{prefix}.o", "-o", f"{prefix}.co"], check=True)
    simulator = Path(plugin).with_name("libgpupgo_sim_preload.so")
    settings = os.environ | {"LD_PRELOAD": str(simulator), "GPUPGO_SIM_GPUS": arch}
    subprocess.run([sys.executable, __file__, f"{prefix}.co"], env=settings, check=True, timeout=60)


def launch(code_object: str) -> None:
    hip = ctypes.CDLL(f"{os.environ['ROCM_PATH']}/lib/libamdhip64.so")

    def call(name: str, *arguments: object) -> None:
        if error := hip[name](*arguments):
            sys.exit(f"error {error} from {name}")

    module, kernel, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    words = (ctypes.c_int32 * LANES)()
    size = ctypes.c_size_t(ctypes.sizeof(words))
    call("hipModuleLoad", ctypes.byref(module), os.fsencode(code_object))
    call("hipModuleGetFunction", ctypes.byref(kernel), module, b"k")
    call("hipMalloc", ctypes.byref(memory), size)
    call("hipMemcpyHtoD", memory, words, size)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    call("hipModuleLaunchKernel", kernel, 1, 1, 1, LANES, 1, 1, 0, None, arguments, None)
    call("hipMemcpyDtoH", words, memory, size)
    print("lanes:", *words)


if __name__ == "__main__":
    (launch if len(sys.argv) == 2 else build)(*sys.argv[1:])
