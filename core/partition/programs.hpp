// Makes a partition's program: from a package's blob where one fits, and otherwise by compiling.
#pragma once

#include "ir/prebuilt.hpp"
#include "partition/partitioning.hpp"
#include "partition/placement.hpp"

namespace hexrun::core {

/// Tells a partition from any other of the same graph. It must have its own `graph`.
std::string fingerprint_of(const Partition& partition);

/// Gives the partition its `inputs`, its `graph` and its `program`. `prebuilt` may be null. Returns
/// why the package has been of no use, or else an empty text.
std::string make_program(Partition& partition, const std::shared_ptr<const Prebuilt>& prebuilt);

/// Fills in the package's placement, if it is for the same backends in the same order.
void follow_package(const Prebuilt& prebuilt, const std::vector<Device>& devices,
                    DeviceChoices& choices);

}  // namespace hexrun::core
