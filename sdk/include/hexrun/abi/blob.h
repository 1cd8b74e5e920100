/* Since ABI 1.2. A blob is a compiled program as a package holds it: a list of sections, whose
 * bytes are the backend's own affair.
 *
 * The host gives a blob only to the backend that wrote it, at the same version of its plugin, with
 * the same `hxr_backend.target`, for the same partition. It has checked that no byte has changed.
 */
#ifndef HEXRUN_ABI_BLOB_H
#define HEXRUN_ABI_BLOB_H

#include "hexrun/abi/graph.h"

/* It stays valid until the program that was loaded from it is released. Its sections are aligned to
 * 64 bytes and are only read. They lie in the package's file, so processes share their pages. */
typedef struct hxr_blob {
  uint32_t struct_size;
  size_t num_sections;
  const void* const* sections;
  const size_t* sizes;
} hxr_blob;

/* Says that a section holds a block of a constant's elements, unchanged but in another order. For
 * each index below `extents`,
 *
 *   constant[constant_offset + index . constant_strides] =
 *   section[section_offset + index . section_strides]
 *
 * All are counted in elements of the constant's type, and none is negative. A package does not
 * store a constant again if one section's excerpts give all of it. The host checks that they do. */
typedef struct hxr_excerpt {
  uint32_t struct_size;
  int32_t rank;
  const hxr_value* constant;
  const int64_t* extents;
  int64_t constant_offset;
  const int64_t* constant_strides;
  int64_t section_offset;
  const int64_t* section_strides;
} hxr_excerpt;

/* It is for the thread that was given it. */
typedef struct hxr_blob_writer hxr_blob_writer;
struct hxr_blob_writer {
  uint32_t struct_size;

  /* Copies the bytes as the next section. Equal sections are stored once in a package, so keep
   * weights apart from what depends on shapes. There need be no excerpts. */
  hxr_status (*add_section)(const hxr_blob_writer* writer, const void* bytes, size_t size,
                            const hxr_excerpt* const* excerpts, size_t num_excerpts);
};

#endif
