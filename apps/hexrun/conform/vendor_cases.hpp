// Cases that a vendor brings, for operators of their own. Each is a folder as in ONNX's own tests:
// a model, and folders test_data_set_0, test_data_set_1 and so on, which hold input_0, input_1, ...
// and output_0, output_1, ... as .pb or .npy files.
#pragma once

#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {

/// A generator with one case for each folder in `parent`. Throws if there is none.
Generators vendor_generators(const std::filesystem::path& parent);

struct DataSet {
  std::vector<Array> inputs;
  std::vector<Array> outputs;
};

/// Throws if there is none, or if one has no output.
std::vector<DataSet> read_data_sets(const std::filesystem::path& folder, const Runtime& runtime);

}  // namespace hexrun::cli::conform
