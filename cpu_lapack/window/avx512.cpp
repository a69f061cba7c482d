// The window routines for AVX-512.
#ifdef __x86_64__
#include "cpu_lapack/window/targets.h"

#define HYBRID_VECTOR_BYTES 64
#define HYBRID_ROUTINES avx512_routines

HYBRID_BEGIN_TARGET("avx2,fma,avx512f,avx512vl,avx512dq")
#include "cpu_lapack/window/routines.h"
HYBRID_END_TARGET

HYBRID_FOR_EACH_SCALAR(HYBRID_EXPORT_ROUTINES)
#endif
