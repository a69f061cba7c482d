// The window routines for AVX2 with FMA.
#ifdef __x86_64__
#include "cpu_lapack/window/targets.h"

#define HYBRID_VECTOR_BYTES 32
#define HYBRID_ROUTINES avx2_routines

HYBRID_BEGIN_TARGET("avx2,fma")
#include "cpu_lapack/window/routines.h"
HYBRID_END_TARGET

HYBRID_FOR_EACH_SCALAR(HYBRID_EXPORT_ROUTINES)
#endif
