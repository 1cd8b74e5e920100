#include "loader/source.hpp"

#include "base/boundary.hpp"

namespace hexrun::core {
namespace {

namespace fs = std::filesystem;

/// A smaller constant is copied, which costs less than a page of the file.
constexpr size_t kSmallestMapped = 4096;

bool is_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

void check_not_placeholder(std::span<const std::byte> bytes) {
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  require(!start.starts_with("version https://git-lfs"),
          "the file is a Git LFS pointer, not the data itself; fetch it with 'git lfs pull'");
  require(!start.starts_with("<!DOCTYPE") && !start.starts_with("<!doctype"),
          "the file is a web page, not the data itself; download the raw file");
}

/// Each piece leaves memory once it has been seen, so a large tensor is never there twice.
Scanner scanner_of(const Tensor& tensor, const std::shared_ptr<const MappedFile>& file) {
  const std::span bytes(static_cast<const std::byte*>(tensor.data), tensor.bytes());
  return [bytes, file](const PieceVisitor& visit) {
    scan_in_pieces(bytes, [&](size_t offset, std::span<const std::byte> piece) {
      return file->read(piece, [&] { return visit(offset, piece); });
    });
  };
}

}  // namespace

Source::Source(std::span<const std::byte> memory, std::optional<fs::path> folder)
    : hxr_source{sizeof(hxr_source), nullptr, memory.data(), memory.size(), map_named},
      folder_(std::move(folder)) {}

Source::Source(fs::path file) : Source({}, file.parent_path()) {
  path_ = std::move(file);
  const auto mapped = map(path_);
  path = path_.c_str();
  bytes = mapped.data();
  size = mapped.size();
}

void Source::add_params(const fs::path& file) {
  const auto open = [&] {
    params_ = std::make_unique<Source>(file);
    params_->check_downloaded();
  };
  in_context(open, "cannot read '", file.string(), "'");
  params = params_.get();
}

void check_downloaded(std::span<const std::byte> bytes) {
  require(!bytes.empty(), "the file is empty");
  check_not_placeholder(bytes);
}

std::span<const std::byte> Source::map(const fs::path& file) const {
  if (!files_.contains(file)) {
    files_.emplace(file, std::make_shared<MappedFile>(file));
  }
  return files_.at(file)->bytes();
}

// A download cache keeps a folder of links into one store of files. So a link may also lead to
// wherever the model's own link does, but nowhere else.
fs::path Source::resolve(const fs::path& name) const {
  if (!folder_) {
    fail(HXR_ERROR_INVALID, "a model in memory needs a folder for its other files");
  }
  require(name.is_relative() && is_inside(name.lexically_normal(), "."),
          "the file is outside the model's folder");
  std::error_code failure;
  const fs::path folder = fs::canonical(*folder_ / ".", failure);
  require(!failure, failure.message());
  fs::path file = fs::canonical(folder / name, failure);
  require(!failure, failure.message());
  const bool beside_model =
      !path_.empty() && file.parent_path() == fs::canonical(path_, failure).parent_path();
  require(beside_model || is_inside(file, folder), "the file links to outside the model's folder");
  return file;
}

hxr_status Source::map_named(const hxr_source* source, const char* name, const void** bytes,
                             size_t* size) {
  const auto& self = *static_cast<const Source*>(source);
  const auto open = [&] {
    const std::string given(or_empty(name));
    if (!self.resolved_.contains(given)) {
      self.resolved_.emplace(given, self.resolve(given));
    }
    const auto mapped = self.map(self.resolved_.at(given));
    check_not_placeholder(mapped);
    *bytes = mapped.data();
    *size = mapped.size();
  };
  return guard([&] { in_context(open, "cannot read '", or_empty(name), "'"); });
}

std::vector<std::string> Source::file_names() const {
  std::vector<std::string> names = params_ ? params_->file_names() : std::vector<std::string>();
  for (const auto& [name, file] : files_) {
    names.push_back(name);
  }
  return names;
}

std::shared_ptr<const Constant> Source::map_constant(const Tensor& tensor) const {
  if (tensor.bytes() < kSmallestMapped) {
    return nullptr;
  }
  for (const auto& [name, file] : files_) {
    if (file->holds(tensor.data, tensor.bytes())) {
      return Constant::in_file(tensor, scanner_of(tensor, file));
    }
  }
  return params_ ? params_->map_constant(tensor) : nullptr;
}

}  // namespace hexrun::core
