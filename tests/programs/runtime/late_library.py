"""Starts HIP, and only then opens a library that links the runtime.

Usage: late_library.py LIBAMDHIP64 LIBRARY MODULE ROUNDS CLOSES
"""

import _ctypes
import ctypes
import sys

hip_path, library_path, module_path, rounds, closes = sys.argv[1:]
hip = ctypes.CDLL(hip_path)
out = ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(out), ctypes.c_size_t(400)) == 0

# Without an earlier callback, HIP itself can deadlock in dlclose.
assert hip.hipStreamAddCallback(None, ctypes.CDLL(None).getpid, None, 0) == 0
assert hip.hipDeviceSynchronize() == 0


def run_module():
    module, kernel, rounds = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint(3)
    arguments = (ctypes.c_void_p * 2)(ctypes.addressof(out), ctypes.addressof(rounds))
    assert hip.hipModuleLoad(ctypes.byref(module), module_path.encode()) == 0
    assert hip.hipModuleGetFunction(ctypes.byref(kernel), module, b"loaded") == 0
    assert hip.hipModuleLaunchKernel(kernel, 2, 1, 1, 50, 1, 1, 0, None, arguments, None) == 0
    assert hip.hipDeviceSynchronize() == 0
    assert hip.hipModuleUnload(module) == 0


for remaining in reversed(range(int(closes) + 1)):
    library = ctypes.CDLL(library_path)
    if remaining == int(closes):
        run_module()
    library.launch_second(out, int(rounds), None)
    if remaining:
        _ctypes.dlclose(library._handle)
