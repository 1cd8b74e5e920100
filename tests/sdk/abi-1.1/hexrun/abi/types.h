/* What applications and plugins share: status codes, element types and tensors.
 *
 * Rules for every struct in these headers:
 * - It starts with `struct_size`, which its writer sets to the `sizeof` that it was compiled with.
 * - It grows only at the end, and a field that is zero or missing means the old behaviour. Test a
 *   field that is later than ABI 1.0 with HXR_HAS.
 * - Who copies one is the copy's writer, and so sets its `struct_size` anew.
 * - It travels by pointer, so a list of structs is an array of pointers.
 * - Strings are UTF-8 and end in NUL.
 * - Pointers are borrowed for the call, unless a comment says more.
 * - No exception, abort or `longjmp` crosses the boundary.
 * - Nobody frees the other side's memory.
 */
#ifndef HEXRUN_ABI_TYPES_H
#define HEXRUN_ABI_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define HXR_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define HXR_EXPORT __attribute__((visibility("default")))
#endif

/* Whether the writer of `*pointer`, a `type`, knew of the field. */
#define HXR_HAS(type, pointer, field) ((pointer)->struct_size > offsetof(type, field))

/* The outcome of a call. Any value but HXR_OK comes with a message for the calling thread. */
typedef int32_t hxr_status;
#define HXR_OK 0
#define HXR_ERROR_USAGE 2       /* A wrong argument, option or configuration. */
#define HXR_ERROR_INVALID 3     /* A bad model or input. */
#define HXR_ERROR_UNSUPPORTED 4 /* Valid, but not implemented. */
#define HXR_ERROR_DEVICE 5      /* A device is missing or failed. */
#define HXR_ERROR_MEMORY 6      /* An allocation failed. */
#define HXR_ERROR_CANCELLED 7   /* The caller stopped it, or its time ran out. */
#define HXR_ERROR_INTERNAL 8    /* A fault in Hexrun or in a plugin. */

/* Later versions may add types, so accept those that you know, and decline the rest. */
typedef int32_t hxr_dtype;
#define HXR_NO_DTYPE 0 /* Not known yet. */
#define HXR_BOOL 1     /* One byte, 0 or 1. */
#define HXR_I8 2
#define HXR_I16 3
#define HXR_I32 4
#define HXR_I64 5
#define HXR_U8 6
#define HXR_U16 7
#define HXR_U32 8
#define HXR_U64 9
#define HXR_F16 10
#define HXR_BF16 11
#define HXR_F32 12
#define HXR_F64 13

#define HXR_MAX_RANK 12
#define HXR_UNKNOWN_RANK (-1)

/* An extent, or an element of a shape, that is known only once the model's inputs are. It is not
 * -1 because that is a value which shapes really hold, as in a reshape's target. */
#define HXR_UNKNOWN INT64_MIN

/* A tensor's elements, dense and row-major, in a device's own memory. Its backend makes it, and it
 * stays valid after its device is closed. Any thread may use it. */
typedef struct hxr_buffer hxr_buffer;
struct hxr_buffer {
  uint32_t struct_size;
  const char* device; /* Such as "gpu:0". Only that device is handed the buffer. */
  size_t bytes;
  hxr_status (*read)(const hxr_buffer* buffer, void* elements); /* Copies all to the host. */
  void (*release)(const hxr_buffer* buffer);                    /* For the host alone to call. */
};

/* A dense, row-major tensor or, where it has neither `data` nor `buffer`, just its type. */
typedef struct hxr_tensor {
  uint32_t struct_size;
  hxr_dtype dtype;
  int32_t rank;
  const int64_t* dims; /* `rank` extents. Zero is legal: such a tensor's `data` may be NULL. */
  void* data;          /* Aligned to the element's size. Only outputs may be written. */
  /* For a session's inputs and outputs only: offsets that cut the first axis into sequences. For
   * each level, the outermost first, it holds the number of offsets and then the offsets. */
  size_t lod_size;
  const int64_t* lod;

  const hxr_buffer* buffer; /* In place of `data`, for a tensor that stays on a device. */
} hxr_tensor;

#endif
