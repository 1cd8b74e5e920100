#include "conform/vendor_cases.hpp"

#include "inputs/tensor_argument.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli::conform {
namespace {

namespace fs = std::filesystem;

std::vector<Array> read_numbered(const fs::path& folder, std::string_view stem,
                                 const Runtime& runtime) {
  std::vector<Array> arrays;
  while (true) {
    fs::path file = folder / text(stem, arrays.size(), ".pb");
    if (!fs::exists(file) && !fs::exists(file.replace_extension(".npy"))) {
      return arrays;
    }
    arrays.push_back(TensorArgument(file, runtime).array);
  }
}

}  // namespace

Generators vendor_generators(const fs::path& parent) {
  Generators generators;
  usage_if(!is_folder(parent), "--cases-from '", parent.string(), "' is not a folder");
  for (const fs::path& folder : entries_of(parent)) {
    if (is_folder(folder / "test_data_set_0")) {
      generators.push_back({.op = folder.filename(), .folder = folder});
    }
  }
  usage_if(generators.empty(), "--cases-from '", parent.string(),
           "' has no case, which is a folder with a model and test_data_set_0");
  return generators;
}

std::vector<DataSet> read_data_sets(const fs::path& folder, const Runtime& runtime) {
  std::vector<DataSet> sets;
  for (fs::path set; is_folder(set = folder / text("test_data_set_", sets.size()));) {
    sets.push_back({read_numbered(set, "input_", runtime), read_numbered(set, "output_", runtime)});
    require(!sets.back().outputs.empty(), "'", set.string(),
            "' has neither output_0.pb nor output_0.npy");
  }
  return sets;
}

}  // namespace hexrun::cli::conform
