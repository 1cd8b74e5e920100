#include "weights.hpp"

#include <filesystem>

#include "bytes.hpp"
#include "common/paddle_conventions.hpp"

namespace hexrun::paddle {
namespace {

constexpr std::string_view kOtherModel = "so these are the weights of another model";

/// Records have no names, so their shapes are all that shows whether they belong to this program.
Weight take_record(Bytes& file, const Variable& declared) {
  require(file.take<uint32_t>() == 0, "the record is not a Paddle tensor: its version is not 0");
  for (auto levels = file.take<uint64_t>(); levels > 0; --levels) {
    file.take(file.take<uint64_t>());
  }
  require(file.take<uint32_t>() == 0, "the record is not a Paddle tensor: its version is not 0");
  const Variable stored = parse_tensor_desc(file.take(file.take<uint32_t>()));
  Weight weight{from_paddle_dtype(stored.type_code), stored.shape, nullptr};
  const auto same = [](int64_t a, int64_t b) { return a == b || !is_known(b); };
  // Paddle has saved scalars both as [1] and as [], and declares some lists with no shape at all.
  const bool fits = std::ranges::equal(stored.shape, declared.shape, same) ||
                    declared.shape.empty() ||
                    (weight.view().size() == 1 && count_elements(declared.shape) == 1);
  require(fits, "the file has the shape ", stored.shape, ", but the program declares ",
          declared.shape, ", ", kOtherModel);
  weight.data = file.take(weight.view().bytes()).data();
  return weight;
}

Weight read_own_file(const hxr_source& source, const std::string& name, const Variable& declared) {
  const void* bytes = nullptr;
  size_t size = 0;
  require(name.find('\0') == std::string::npos,
          "the weight's name holds a NUL, so it cannot be a file's name");
  in_context([&] { sdk::check(source.map_file(&source, name.c_str(), &bytes, &size)); },
             "there is no combined weight file beside the program (name one with --params)");
  Bytes file({static_cast<const char*>(bytes), size});
  return take_record(file, declared);
}

}  // namespace

std::optional<std::string_view> sibling(const hxr_source& source, const std::string& name) {
  const void* bytes = nullptr;
  size_t size = 0;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(std::filesystem::path(source.path).replace_filename(name),
                                        ignored)) {
    return std::nullopt;
  }
  sdk::check(source.map_file(&source, name.c_str(), &bytes, &size));
  return std::string_view(static_cast<const char*>(bytes), size);
}

bool looks_like_weights(std::string_view bytes) { return bytes.starts_with(std::string(16, '\0')); }

bool looks_like_checkpoint(std::string_view bytes) {
  return bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
}

void read_weights(Program& program, const std::optional<WeightFile>& combined,
                  const hxr_source& source) {
  Bytes file(combined ? combined->bytes : "");
  require(!combined || !looks_like_checkpoint(combined->bytes),
          "the weight file is a training checkpoint; "
          "export the model for inference, with paddle.jit.save");
  // A combined file has its records in the order of their names, which is the map's.
  for (const auto& [name, variable] : program.blocks[0].variables) {
    if (!variable.persistable || variable.kind == VariableKind::kPort) {
      continue;
    }
    const auto read = [&, &name = name, &variable = variable] {
      supported_if(variable.kind == VariableKind::kTensor,
                   "only dense tensors are implemented as weights");
      require(!combined || file.left() > 0,
              "the file ends before this weight, so it is truncated or belongs to another model");
      return combined ? take_record(file, variable) : read_own_file(source, name, variable);
    };
    program.weights.emplace(name, in_context(read, "weight '", name, "'",
                                             combined ? text(" in '", combined->name, "'") : ""));
  }
  require(file.left() == 0, file.left(), " bytes are left after the last weight, ", kOtherModel);
}

}  // namespace hexrun::paddle
