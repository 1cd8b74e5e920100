/* A format reads a model's file into a graph, with the operators that the file names. */
#ifndef HEXRUN_ABI_FORMAT_H
#define HEXRUN_ABI_FORMAT_H

#include "hexrun/abi/builder.h"

/* A model's bytes. They are untrusted, and valid for the call. */
typedef struct hxr_source hxr_source;
struct hxr_source {
  uint32_t struct_size;
  const char* path; /* NULL for a model in memory. */
  const void* bytes;
  size_t size;

  /* Maps another file of the model, by its name from the model's folder. The host refuses a name
   * that leads outside that folder. The bytes are valid as long as `bytes`. */
  hxr_status (*map_file)(const hxr_source* source, const char* name, const void** bytes,
                         size_t* size);

  /* The weight file that the user named, or NULL. A format that has no use for one refuses it. */
  const hxr_source* params;
};

/* What `probe` answers. The format that is surest reads the model. */
#define HXR_PROBE_NO 0
#define HXR_PROBE_PERHAPS 1 /* Only the name or the first bytes fit: `read` will say why. */
#define HXR_PROBE_YES 2

/* Both functions are required, and may be called from several threads at once. */
typedef struct hxr_format {
  uint32_t struct_size;
  const char* name;

  /* Is called on every file of a folder, so it looks at little. */
  int32_t (*probe)(const hxr_source* source);

  hxr_status (*read)(const hxr_source* source, hxr_builder* builder);
} hxr_format;

#endif
