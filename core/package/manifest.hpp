// The manifest's fields, as `schemas/package.proto` numbers them, and the means to read and write
// its messages.
#pragma once

#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <vector>

#include "hexrun/tensor.hpp"

namespace hexrun::core::package {

// clang-format off
struct ManifestField { enum : uint8_t { kWriter = 1, kSections, kConstants, kSettings, kDevices,
                                        kVariants, kCache }; };
struct SectionField { enum : uint8_t { kSize = 1, kChecksum }; };
struct PairField { enum : uint8_t { kKey = 1, kValue }; };
struct TypeField { enum : uint8_t { kDtype = 1, kHasRank, kExtents }; };
struct ConstantField { enum : uint8_t { kType = 1, kSection, kExcerpts }; };
struct ExcerptField { enum : uint8_t { kExtents = 1, kInConstant, kInSection }; };
struct SettingsField { enum : uint8_t { kDevices = 1, kDeviceOptions, kPrecision, kOptimize,
                                        kBuckets, kNodePins, kOperatorPins, kRanges,
                                        kOutputLods }; };
struct TargetField { enum : uint8_t { kBackend = 1, kDetails }; };
struct VariantField { enum : uint8_t { kGraph = 1, kIsCompiled, kPlacement, kBlobs }; };
struct BlobField { enum : uint8_t { kPartition = 1, kDevice, kSections }; };
struct GraphField { enum : uint8_t { kInputs = 1, kConstants, kNodes, kOutputs, kCaptures }; };
struct ValueField { enum : uint8_t { kName = 1, kType, kNumber, kRange, kHoldsProbabilities,
                                     kSuggested, kLod }; };
struct NodeField { enum : uint8_t { kDomain = 1, kOp, kVersion, kName, kSourceOp, kInputs, kOutputs,
                                    kAttributes }; };
struct AttributeField { enum : uint8_t { kName = 1, kKind, kInts, kFloats, kStrings, kConstant,
                                         kGraph }; };
// clang-format on

/// A message that is being written. Each method appends a field.
class Draft {
 public:
  /// It starts with the fields that `bytes` encodes.
  explicit Draft(std::string bytes = "") : bytes_(std::move(bytes)) {}

  Draft& number(uint32_t field, uint64_t value) {
    protozero::pbf_writer(bytes_).add_uint64(field, value);
    return *this;
  }

  Draft& text(uint32_t field, std::string_view value) {
    protozero::pbf_writer(bytes_).add_bytes(field, value.data(), value.size());
    return *this;
  }

  Draft& message(uint32_t field, const Draft& value) { return text(field, value.bytes_); }

  Draft& integers(uint32_t field, Dims values) {
    protozero::pbf_writer(bytes_).add_packed_sint64(field, values.begin(), values.end());
    return *this;
  }

  Draft& reals(uint32_t field, std::span<const double> values) {
    protozero::pbf_writer(bytes_).add_packed_double(field, values.begin(), values.end());
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// A message that is being read, from bytes that it borrows. A field that is missing is zero or
/// empty. It throws a `protozero::exception` if the bytes are no message.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  std::optional<uint64_t> find_number(uint32_t field) const {
    protozero::pbf_reader reader(bytes_.data(), bytes_.size());
    return reader.next(field, protozero::pbf_wire_type::varint) ? std::optional(reader.get_uint64())
                                                                : std::nullopt;
  }

  uint64_t number(uint32_t field) const { return find_number(field).value_or(0); }

  std::vector<Message> all(uint32_t field) const {
    std::vector<Message> found;
    for (protozero::pbf_reader reader(bytes_.data(), bytes_.size()); reader.next(field, kBytes);) {
      const protozero::data_view view = reader.get_view();
      found.emplace_back(std::string_view(view.data(), view.size()));
    }
    return found;
  }

  Message message(uint32_t field) const {
    const std::vector<Message> found = all(field);
    return found.empty() ? Message("") : found[0];
  }

  std::string text() const { return std::string(bytes_); }
  std::string text(uint32_t field) const { return message(field).text(); }

  Shape integers(uint32_t field) const {
    Shape values;
    for (protozero::pbf_reader reader(bytes_.data(), bytes_.size()); reader.next(field, kBytes);) {
      for (const int64_t value : reader.get_packed_sint64()) {
        values.push_back(value);
      }
    }
    return values;
  }

  std::vector<double> reals(uint32_t field) const {
    const std::string_view packed = message(field).bytes_;
    std::vector<double> values(packed.size() / sizeof(double));
    packed.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(double));
    return values;
  }

 private:
  static constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;

  std::string_view bytes_;
};

}  // namespace hexrun::core::package
