// The window routines for any CPU: SSE2 on x86-64, NEON on AArch64.
#include "cpu_lapack/window/targets.h"

#define HYBRID_VECTOR_BYTES 16
#define HYBRID_ROUTINES baseline_routines

#include "cpu_lapack/window/routines.h"

HYBRID_FOR_EACH_SCALAR(HYBRID_EXPORT_ROUTINES)
