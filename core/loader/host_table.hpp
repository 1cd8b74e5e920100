// The table of services that the host lends to every plugin.
#pragma once

#include "hexrun/abi/host.h"

namespace hexrun::core {

const hxr_host& host_table();

}  // namespace hexrun::core
