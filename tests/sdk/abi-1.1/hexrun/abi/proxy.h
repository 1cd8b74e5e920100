/* A proxy runs another plugin's backend in some other place, where its faults cannot harm the host.
 *
 * For a backend that the user isolates, the host calls only `knows` itself. Every other call goes
 * to the proxy, which passes it on.
 */
#ifndef HEXRUN_ABI_PROXY_H
#define HEXRUN_ABI_PROXY_H

#include "hexrun/abi/device.h"

/* The backend to stand in for. */
typedef struct hxr_target {
  uint32_t struct_size;
  const char* backend;

  /* The absolute paths of its plugin and of those with op sets, in the order of discovery. */
  size_t num_files;
  const char* const* files;

  uint64_t timeout_ms; /* A `run` that takes longer has hung. */
} hxr_target;

/* All are required. `hxr_backend` describes the first two. */
typedef struct hxr_proxy {
  uint32_t struct_size;
  hxr_status (*enumerate)(const hxr_target* target, hxr_device_sink sink, void* context);
  hxr_status (*open)(const hxr_target* target, const hxr_device_config* config,
                     hxr_device** device);

  /* For the devices that it opens: the functions from `close` on. */
  const hxr_backend* backend;
} hxr_proxy;

#endif
