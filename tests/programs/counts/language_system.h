// Clang gives a system header no coverage mapping.
#pragma once
#pragma clang system_header

__global__ void in_system_header(unsigned *out) { out[thread_index()] = 8; }
