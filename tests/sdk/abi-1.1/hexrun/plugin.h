/* All that a plugin in C includes. A plugin is a shared library that links nothing of Hexrun's and
 * exports one function, `hexrun_plugin`. */
#ifndef HEXRUN_PLUGIN_H
#define HEXRUN_PLUGIN_H

#include "hexrun/abi/device.h"
#include "hexrun/abi/format.h"
#include "hexrun/abi/host.h"
#include "hexrun/abi/op.h"
#include "hexrun/abi/proxy.h"

/* The ABI's version, which is not the product's. A host loads plugins of its own major version and
 * any minor one, older or newer. */
#define HXR_ABI_MAJOR 1
#define HXR_ABI_MINOR 1

/* The first three fields keep their places in every major version. */
typedef struct hxr_plugin {
  uint32_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name; /* Of two plugins with one name, the first that is found is used. */
  const char* description;
  const char* version; /* Its maker's own, for reports. This and `description` may be NULL. */
  size_t num_formats;
  const hxr_format* const* formats;
  size_t num_op_sets;
  const hxr_op_set* const* op_sets;
  size_t num_backends;
  const hxr_backend* const* backends;
  const hxr_proxy* proxy; /* May be NULL. The first that is found is used. */
} hxr_plugin;

/* Returns a descriptor that lives as long as the library, or NULL after `host->fail`. It is called
 * at every discovery, always with the same table, so it is quick, opens no driver, and uses only
 * the baseline instruction set. */
HXR_EXPORT const hxr_plugin* hexrun_plugin(const hxr_host* host);

#endif
