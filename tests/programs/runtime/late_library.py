"""Starts HIP, and only then opens a library that links the runtime.

Usage: late_library.py LIBAMDHIP64 LIBRARY ROUNDS CLOSES
"""

import _ctypes
import ctypes
import sys

hip_path, library_path, rounds, closes = sys.argv[1:]
hip = ctypes.CDLL(hip_path)
out = ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(out), ctypes.c_size_t(400)) == 0

# Without an earlier callback, HIP itself can deadlock in dlclose.
assert hip.hipStreamAddCallback(None, ctypes.CDLL(None).getpid, None, 0) == 0
assert hip.hipDeviceSynchronize() == 0

for remaining in reversed(range(int(closes) + 1)):
    library = ctypes.CDLL(library_path)
    library.launch_second(out, int(rounds), None)
    if remaining:
        _ctypes.dlclose(library._handle)
