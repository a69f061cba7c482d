/* hybrid's solvers for a program that runs XLA without Python. Link libhybrid.so.
 *
 * Load LAPACK, get the handlers of each back end that you use, and register them with XLA. Any
 * thread may call these functions. Nothing is ever unloaded or needs to be freed. */
#ifndef HYBRID_H
#define HYBRID_H

#include <stddef.h>

#define HYBRID_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct XLA_FFI_CallFrame;
struct XLA_FFI_Error;

typedef struct hybrid_handler {
  /* The custom call's target, such as "hybrid_eig_v1". */
  const char* name;
  /* The platform to register it for: "Host", "CUDA", "ROCM" or "ONEAPI". */
  const char* platform;
  /* An XLA_FFI_Handler for the execute stage. It has no traits. */
  struct XLA_FFI_Error* (*function)(struct XLA_FFI_CallFrame* call_frame);
} hybrid_handler;

/* Takes BLAS and LAPACK from a shared library and those that it depends on. Every back end needs
 * them. `library` is a path or a name for dlopen; NULL stands for the program itself. The symbols'
 * spelling and the integers' width are found out. A process has one LAPACK, so naming another
 * later is an error. Returns 0 on success. */
HYBRID_API int hybrid_load_lapack(const char* library);

/* Loads a back end and lists its handlers, without touching a device. `backend` is "cpu", "cuda",
 * "rocm", "oneapi", or the path of a back end's library. The first call that succeeds also reads
 * the HYBRID_* variables and the tuning table. Returns 0 on success. */
HYBRID_API int hybrid_get_handlers(const char* backend, const hybrid_handler** handlers,
                                   size_t* count);

/* The version of XLA's FFI that the handlers were built for. An older XLA refuses them. */
HYBRID_API void hybrid_ffi_version(int* major, int* minor);

/* Why this thread's last failed call failed. The text lasts until its next failure. */
HYBRID_API const char* hybrid_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
