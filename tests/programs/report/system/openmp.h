// Macros as a library has them, around OpenMP's directives and in the statements under those.
#pragma once
#pragma clang system_header
#define LIBRARY_PRAGMA(text) _Pragma(#text)
#define LibraryOmp(words) LIBRARY_PRAGMA(omp words)
#define LIBRARY_OPENMP_SINGLE _Pragma("omp single")
#define LIBRARY_ONE 1
#define LIBRARY_FIRST values[2]
#define LIBRARY_CHECK(condition) ((condition) ? (void)0 : __builtin_trap())
#define LIBRARY_COMPLEX_SINGLE float
