"""Launches a kernel in each of three workers, which leave by _exit.

Usage: workers.py LIBAMDHIP64 LIBRARY
"""

import ctypes
import multiprocessing
import sys


def work():
    hip, library = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(sys.argv[2])
    out = ctypes.c_void_p()
    assert hip.hipMalloc(ctypes.byref(out), ctypes.c_size_t(400)) == 0
    library.launch_second(out, 3, None)
    assert hip.hipDeviceSynchronize() == 0


workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
    assert worker.exitcode == 0
