// Paddle-Lite's .nb files: a header, then the program and each weight as FlatBuffers.
//
// Those lie unaligned in the file, which the FlatBuffers library does not allow. Reading the few
// tables here leaves the weights mapped, and not copied.
#include <cctype>

#include "bytes.hpp"
#include "common/paddle_conventions.hpp"
#include "program.hpp"

namespace hexrun::paddle {
namespace {

/// Tables may share their parts, so a small file could otherwise stand for a vast program.
constexpr size_t kMostRereads = 16;

/// An absent field is 0 or empty, and so is every field of an absent table.
class FlatTable {
 public:
  static FlatTable root(std::string_view buffer) {
    return FlatTable(Bytes(buffer), 0, std::make_shared<size_t>(kMostRereads * buffer.size()))
        .follow(0);
  }

  template <class T>
  T scalar(size_t slot) const {
    const size_t field = find(slot);
    return field != 0 ? bytes_.at<T>(field) : T();
  }

  FlatTable table(size_t slot) const {
    return find(slot) != 0 ? follow(find(slot)) : FlatTable(bytes_, 0, allowance_);
  }

  /// The elements of a string or a vector.
  std::string_view elements(size_t slot, size_t size = 1) const {
    return table(slot).as_vector(size);
  }

  template <class T, class Stored = T>
  std::vector<T> numbers(size_t slot) const {
    std::vector<T> list;
    for (Bytes items(elements(slot, sizeof(Stored))); items.left() > 0;) {
      list.push_back(items.take<Stored>());
    }
    return list;
  }

  std::vector<FlatTable> tables(size_t slot) const {
    const FlatTable vector = table(slot);
    std::vector<FlatTable> list;
    for (size_t offset = 0, end = vector.as_vector(4).size(); offset < end; offset += 4) {
      list.push_back(follow(vector.position_ + 4 + offset));
    }
    return list;
  }

  Names strings(size_t slot) const {
    Names list;
    for (const FlatTable& string : tables(slot)) {
      list.emplace_back(string.as_vector(1));
    }
    return list;
  }

 private:
  FlatTable(Bytes bytes, size_t position, std::shared_ptr<size_t> allowance)
      : bytes_(bytes), position_(position), allowance_(std::move(allowance)) {}

  FlatTable follow(size_t field) const {
    return {bytes_, field + bytes_.at<uint32_t>(field), allowance_};
  }

  std::string_view as_vector(size_t size) const {
    const std::string_view items =
        position_ != 0 ? bytes_.range(position_ + 4, size * bytes_.at<uint32_t>(position_)) : "";
    require(items.size() <= *allowance_,
            "the file is damaged: its FlatBuffers tables lead to the same bytes too often");
    *allowance_ -= items.size();
    return items;
  }

  size_t find(size_t slot) const {
    if (position_ == 0) {
      return 0;
    }
    const size_t vtable = position_ - bytes_.at<int32_t>(position_);
    const size_t entry = 4 + 2 * slot;
    const size_t distance =
        entry < bytes_.at<uint16_t>(vtable) ? bytes_.at<uint16_t>(vtable + entry) : 0;
    return distance != 0 ? position_ + distance : 0;
  }

  Bytes bytes_;
  size_t position_;
  std::shared_ptr<size_t> allowance_;  ///< Of bytes that may still be read from the buffer.
};

Attribute flat_attribute(const FlatTable& table) {
  using Floats = std::vector<double>;
  const auto type = table.scalar<int32_t>(1);
  // clang-format off
  switch (type) {
    case 0:  return Shape{table.scalar<int32_t>(2)};
    case 1:  return Floats{table.scalar<float>(3)};
    case 2:  return Names{std::string(table.elements(4))};
    case 3:  return table.numbers<int64_t, int32_t>(5);
    case 4:  return table.numbers<double, float>(6);
    case 5:  return table.strings(7);
    case 6:  return Shape{table.scalar<uint8_t>(8)};
    case 7:  return table.numbers<int64_t, uint8_t>(9);
    case 8:  return Shape{table.scalar<int32_t>(10)};
    case 9:  return Shape{table.scalar<int64_t>(11)};
    case 10: return table.numbers<int64_t, int32_t>(12);
    case 11: return table.numbers<int64_t>(13);
    case 12: return table.numbers<double>(15);
    case 15: return Floats{table.scalar<double>(14)};
    default: fail(HXR_ERROR_INVALID, "an attribute has the unknown type ", type);
  }
  // clang-format on
}

Slots slots_of(const std::vector<FlatTable>& tables) {
  Slots slots;
  for (const FlatTable& slot : tables) {
    slots.emplace(slot.elements(0), slot.strings(1));
  }
  return slots;
}

Block block_of(const FlatTable& table) {
  Block block;
  for (const FlatTable& variable : table.tables(2)) {
    const auto kind = variable.table(1).scalar<int32_t>(0);
    const FlatTable tensor = variable.table(1).table(kind == 13 ? 3 : 2).table(0);
    block.variables.emplace(variable.elements(0), make_variable(kind, tensor.scalar<int32_t>(0),
                                                                tensor.numbers<int64_t>(1),
                                                                variable.scalar<uint8_t>(2) != 0));
  }
  for (const FlatTable& description : table.tables(3)) {
    Operator& op = block.operators.emplace_back();
    op.type = description.elements(0);
    op.inputs = slots_of(description.tables(1));
    op.outputs = slots_of(description.tables(2));
    for (const FlatTable& attribute : description.tables(3)) {
      op.attributes.emplace(attribute.elements(0), flat_attribute(attribute));
    }
  }
  return block;
}

void add_weight(Program& program, const FlatTable& parameter) {
  const std::string name(parameter.elements(1));
  const FlatTable tensor = parameter.table(3);
  const std::string_view data = tensor.elements(4);
  const Shape shape = tensor.numbers<int64_t>(2);
  if (data.empty() && shape.empty()) {
    return;  // An output that was marked as a weight.
  }
  const void* elements = data.data();
  const Weight weight{from_paddle_dtype(tensor.scalar<int32_t>(3)), shape, elements};
  require(data.size() >= weight.view().bytes(), "the weight '", name, "' holds ", data.size(),
          " bytes, but ", weight.view(), " takes ", weight.view().bytes());
  program.weights.emplace(name, weight);
}

}  // namespace

/// A meta version, and then the name of the release that wrote it.
bool looks_like_naive_buffer(std::string_view bytes) {
  return bytes.size() > 3 && static_cast<uint8_t>(bytes[0]) <= 2 && bytes[1] == 0 &&
         std::isalnum(static_cast<uint8_t>(bytes[2])) != 0;
}

Program parse_naive_buffer(std::string_view bytes) {
  Bytes file(bytes);
  const auto version = file.take<uint16_t>();
  require(version == 2, "the file has the ", version < 2 ? "older" : "unknown",
          " layout of meta version ", version,
          ", and only version 2 is read: convert the model again with Paddle-Lite 2.8 or later, or "
          "load the original");
  file.take(16);
  Program program;
  for (const FlatTable& block : FlatTable::root(file.take(file.take<uint64_t>())).tables(0)) {
    program.blocks.push_back(block_of(block));
  }
  require(!program.blocks.empty(), "the file's program has no blocks");

  const auto weights_version = file.take<uint16_t>();
  require(weights_version == 0, "the weights must have layout version 0, but have ",
          weights_version);
  file.take(file.take<uint16_t>());
  const auto count = Bytes(file.take(file.take<uint16_t>())).at<uint16_t>(0);
  for (size_t i = 0; i < count; ++i) {
    Bytes entry(file.take(file.take<uint32_t>()));
    entry.take(entry.at<uint32_t>(0));
    add_weight(program, FlatTable::root(entry.take(entry.left())));
  }
  return program;
}

}  // namespace hexrun::paddle
