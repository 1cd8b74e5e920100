#include "lib/tensors/npy.hpp"

#include <cstring>

#include "hexrun/sdk/loop_nest.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// NumPy's codes, indexed by `hxr_dtype`. It has none for bf16.
constexpr std::array<std::string_view, kDTypes.size()> kNpyTypeCodes{
    "", "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "", "f4", "f8"};

/// The header is a Python dictionary. This gives what follows a key, up to one of `ends`.
std::string_view header_field(std::string_view header, std::string_view key,
                              std::string_view ends) {
  const size_t colon = header.find(':', header.find(text("'", key, "'")));
  require(colon != std::string_view::npos, "the .npy header has no '", key, "'");
  const std::string_view rest = header.substr(colon + 1);
  return trim(rest.substr(0, rest.find_first_of(ends)));
}

Shape parse_shape(std::string_view tuple) {
  require(tuple.starts_with('('), "the .npy header has no shape");
  Shape shape;
  for (const std::string_view extent : split(tuple.substr(1), ',')) {
    if (!trim(extent).empty()) {
      shape.push_back(parse_number<int64_t>(extent));
    }
  }
  return shape;
}

/// Removes the magic, the version and the header from `file`, and returns the header.
std::string_view take_header(std::string_view& file) {
  const size_t length_bytes = file.size() > kNpyMagic.size() && file[kNpyMagic.size()] == 1 ? 2 : 4;
  const size_t start = kNpyMagic.size() + 2 + length_bytes;
  require(file.size() >= start, "the .npy file is truncated within its header");
  uint32_t length = 0;
  std::memcpy(&length, &file[start - length_bytes], length_bytes);
  require(file.size() - start >= length, "the .npy file is truncated within its header");
  const std::string_view header = file.substr(start, length);
  file.remove_prefix(start + length);
  return header;
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(kNpyMagic); }

Array parse_npy(std::string_view file) {
  const std::string_view header = take_header(file);
  const std::string_view type = header_field(header, "descr", ",}");  // Such as '<f4', in quotes.
  const auto* code =
      type.size() == 5 ? std::ranges::find(kNpyTypeCodes, type.substr(2, 2)) : kNpyTypeCodes.end();
  require(code != kNpyTypeCodes.end(), "the .npy element type ", type,
          " is not a boolean, an integer or a float");
  const auto dtype = static_cast<hxr_dtype>(code - kNpyTypeCodes.begin());
  const Shape shape = parse_shape(header_field(header, "shape", ")"));
  const size_t bytes = count_bytes(dtype, shape);
  require(file.size() == bytes, "the .npy file has ", file.size(), " bytes of elements, but ",
          TensorView(dtype, shape), " takes ", bytes,
          file.size() < bytes ? ", so it is truncated" : "");

  Shape strides = sdk::row_major_strides(shape);
  if (header_field(header, "fortran_order", ",}") == "True") {
    strides = sdk::row_major_strides(Shape(shape.rbegin(), shape.rend()));
    std::ranges::reverse(strides);
  }
  Array array(dtype, shape);
  const size_t size = size_of(dtype);
  std::byte* next = array.bytes.data();
  sdk::LoopNest<1>(shape, {strides}).for_each([&](const auto& at) {
    std::memcpy(next, file.data() + at[0] * size, size);
    if (type[1] == '>') {
      std::reverse(next, next + size);
    }
    next += size;
  });
  return array;
}

void write_npy(const std::filesystem::path& path, const TensorView& tensor) {
  supported_if(!kNpyTypeCodes[tensor.dtype].empty(), "NumPy has no type for ",
               name_of(tensor.dtype));
  std::string header = text("{'descr': '", size_of(tensor.dtype) == 1 ? "|" : "<",
                            kNpyTypeCodes[tensor.dtype], "', 'fortran_order': False, 'shape': (",
                            join(tensor.shape()), tensor.rank == 1 ? ",), }" : "), }");
  // Ten bytes come before it, and the elements start at a multiple of 64.
  header.resize((10 + header.size()) / 64 * 64 + 63 - 10, ' ');
  header += '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                               static_cast<char>(header.size() / 256)};
  write_file(path, {kNpyMagic,
                    {version_and_length.data(), version_and_length.size()},
                    header,
                    {static_cast<const char*>(tensor.data), tensor.bytes()}});
}

}  // namespace hexrun
