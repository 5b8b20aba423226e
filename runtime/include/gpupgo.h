/* The gpupgo runtime's C API. Link with libgpupgo_rt.
 *
 * A program needs none of this: its GPU profiles are written when it exits. Every function may be
 * called from any thread, but not from a signal handler or a stream callback. */

#ifndef GPUPGO_H
#define GPUPGO_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Waits for running kernels, then brings the GPU profiles up to date. Calling it again counts
 * nothing twice. Returns 0, or -1 after printing why a profile is incomplete or unwritten. */
int gpupgo_write(void);

/* Waits for running kernels, then drops the GPU counts that have not been written. */
void gpupgo_reset(void);

/* LLVM's name for gpupgo_write. */
int __llvm_profile_hip_collect_device_data(void);

/* Copies size bytes from the device's address to buffer, and returns 0. It must return something
 * else for a range outside the module, which a corrupt table can ask for. */
typedef int (*gpupgo_read_fn)(void *context, uint64_t address, void *buffer, size_t size);

/* For a program that loads GPU code without HSA: adds all that one module has counted to the
 * profile of target, such as "gfx942". table is the address of the module's symbol
 * __llvm_offload_prf_<id>. Call it once for each load of the module, after its last kernel.
 * Returns 0, or -1 after printing why the table was refused. */
int gpupgo_add_table(const char *target, uint64_t table, gpupgo_read_fn read, void *context);

#ifdef __cplusplus
}
#endif

#endif
