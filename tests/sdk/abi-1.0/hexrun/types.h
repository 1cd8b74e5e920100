/* ABI 1.0 as it was frozen, without its comments. Never edit it. */
#ifndef HEXRUN_TYPES_H
#define HEXRUN_TYPES_H

#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
#define HXR_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define HXR_EXPORT __attribute__((visibility("default")))
#endif
#define HXR_HAS(type, pointer, field) ((pointer)->struct_size > offsetof(type, field))
typedef int32_t hxr_status;
#define HXR_OK 0
#define HXR_ERROR_USAGE 2
#define HXR_ERROR_INVALID 3
#define HXR_ERROR_UNSUPPORTED 4
#define HXR_ERROR_DEVICE 5
#define HXR_ERROR_MEMORY 6
#define HXR_ERROR_CANCELLED 7
#define HXR_ERROR_INTERNAL 8
typedef int32_t hxr_dtype;
#define HXR_NO_DTYPE 0
#define HXR_BOOL 1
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
#define HXR_UNKNOWN INT64_MIN
typedef struct hxr_buffer hxr_buffer;
struct hxr_buffer {
  uint32_t struct_size;
  const char* device;
  size_t bytes;
  hxr_status (*read)(const hxr_buffer* buffer, void* elements);
  void (*release)(const hxr_buffer* buffer);
};

typedef struct hxr_tensor {
  uint32_t struct_size;
  hxr_dtype dtype;
  int32_t rank;
  const int64_t* dims;
  void* data;
  size_t lod_size;
  const int64_t* lod;
  const hxr_buffer* buffer;
} hxr_tensor;

#endif
