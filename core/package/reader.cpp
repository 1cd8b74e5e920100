#include "package/reader.hpp"

#include <fstream>

#include "base/hash.hpp"
#include "base/memory.hpp"
#include "hexrun/limits.hpp"
#include "hexrun/sdk/attribute.hpp"
#include "ir/prebuilt.hpp"
#include "ir/verify.hpp"
#include "loader/source.hpp"
#include "os/mapped_file.hpp"
#include "package/container.hpp"
#include "package/excerpts.hpp"

namespace hexrun::core {
namespace package {
namespace {

template <class List>
const auto& entry_of(const List& list, uint64_t number, const char* kind) {
  require(number < list.size(), "the package has no ", kind, " ", number);
  return list[number];
}

Tensor decode_type(const Message& message) {
  const Shape extents = message.integers(TypeField::kExtents);
  TensorView type(static_cast<hxr_dtype>(message.number(TypeField::kDtype)), extents);
  type.rank = message.number(TypeField::kHasRank) != 0 ? type.rank : HXR_UNKNOWN_RANK;
  return type.dtype != HXR_NO_DTYPE ? Tensor::borrow(&type) : Tensor();
}

void annotate(Value& value, const Message& message) {
  const std::vector<double> range = message.reals(ValueField::kRange);
  value.set_range(range.size() == 2 ? range.data() : nullptr);
  value.mark_probabilities(message.number(ValueField::kHoldsProbabilities) != 0);
}

std::map<std::string, std::string> decode_pairs(const Message& message, uint32_t field) {
  std::map<std::string, std::string> pairs;
  for (const Message& pair : message.all(field)) {
    pairs[pair.text(PairField::kKey)] = pair.text(PairField::kValue);
  }
  return pairs;
}

std::vector<std::string> decode_texts(const Message& message, uint32_t field) {
  std::vector<std::string> texts;
  for (const Message& one : message.all(field)) {
    texts.push_back(one.text());
  }
  return texts;
}

PackageSettings decode_settings(const Message& message, const Graph& graph) {
  PackageSettings settings{.devices = decode_texts(message, SettingsField::kDevices),
                           .device_options = decode_texts(message, SettingsField::kDeviceOptions),
                           .precision = message.text(SettingsField::kPrecision),
                           .optimize = message.number(SettingsField::kOptimize) != 0,
                           .buckets = message.integers(SettingsField::kBuckets),
                           .node_pins = decode_pairs(message, SettingsField::kNodePins),
                           .operator_pins = decode_pairs(message, SettingsField::kOperatorPins)};
  require(std::ranges::all_of(settings.buckets, is_bucket), "the package has the buckets ",
          Dims(settings.buckets));
  for (const Message& range : message.all(SettingsField::kRanges)) {
    const std::vector<double> ends = range.reals(ValueField::kRange);
    require(ends.size() == 2, "a range in the package has ", ends.size(), " ends");
    settings.ranges[range.text(ValueField::kName)] = {ends[0], ends[1]};
  }
  const Shape lods = message.integers(SettingsField::kOutputLods);
  const size_t first_lod =
      graph.outputs().size() - std::min(graph.outputs().size(), lods.size() / 2);
  for (size_t i = 0; i + 1 < lods.size(); i += 2) {
    require(std::cmp_less(lods[i], first_lod) && (i == 0 ? lods[i] >= 0 : lods[i] > lods[i - 2]) &&
                std::cmp_equal(lods[i + 1], first_lod + i / 2),
            "the package's ragged outputs are out of order");
    settings.output_lods[lods[i]] = lods[i + 1];
  }
  return settings;
}

class Decoder {
 public:
  /// `storage` keeps the bytes.
  Decoder(const Registry& registry, std::string_view bytes, std::shared_ptr<const void> storage)
      : registry_(registry), container_(bytes), storage_(std::move(storage)) {
    for (const Message& constant : manifest().all(ManifestField::kConstants)) {
      constants_.push_back(decode_constant(constant));
    }
    for (const Message& target : manifest().all(ManifestField::kDevices)) {
      devices_.push_back({target.text(TargetField::kBackend), target.text(TargetField::kDetails)});
    }
  }

  const Message& manifest() const { return container_.manifest; }

  std::unique_ptr<Graph> decode_model() {
    const std::vector<Message> variants = manifest().all(ManifestField::kVariants);
    std::unique_ptr<Graph> general = decode_variant(entry_of(variants, 0, "variant"));
    auto prebuilt = std::make_shared<Prebuilt>(*general->prebuilt);
    for (const Message& variant : std::span(variants).subspan(1)) {
      const Graph& fixed = *prebuilt->fixed.emplace_back(decode_variant(variant));
      require(std::ranges::equal(fixed.input_types(), general->input_types(), fits) &&
                  fixed.outputs().size() == general->outputs().size(),
              "the package's graphs differ in their inputs or outputs");
    }
    general->prebuilt = prebuilt;
    return general;
  }

 private:
  std::shared_ptr<const Constant> decode_constant(const Message& message) const {
    const Tensor type = decode_type(message.message(ConstantField::kType));
    if (type.is_absent()) {
      return std::make_shared<Constant>(type.allocated());
    }
    const std::string_view section = container_.section(message.number(ConstantField::kSection));
    std::vector<Excerpt> excerpts;
    for (const Message& one : message.all(ConstantField::kExcerpts)) {
      excerpts.push_back({one.integers(ExcerptField::kExtents),
                          one.integers(ExcerptField::kInConstant),
                          one.integers(ExcerptField::kInSection)});
    }
    require(type.has_shape() && (excerpts.empty() ? type.bytes() == section.size()
                                                  : are_sound(excerpts, type, section)),
            "a section of the package does not hold its constant of ", type);
    const auto make = [=, storage = storage_] {
      Tensor tensor =
          excerpts.empty()
              ? type.with({const_cast<char*>(section.data()), [storage](void* /*mapped*/) {}})
              : gather(excerpts, type, section);
      check_booleans(tensor);
      return tensor;
    };
    return std::make_shared<Constant>(type, make);
  }

  std::unique_ptr<Graph> decode_variant(const Message& message) {
    auto prebuilt = std::make_shared<Prebuilt>();
    prebuilt->storage = storage_;
    if (message.number(VariantField::kIsCompiled) != 0) {
      prebuilt->devices = devices_;
    }
    const Shape placement = message.integers(VariantField::kPlacement);
    prebuilt->placement.assign(placement.begin(), placement.end());
    for (const Message& stored : message.all(VariantField::kBlobs)) {
      Prebuilt::Blob blob{stored.number(BlobField::kDevice)};
      entry_of(prebuilt->devices, blob.device, "device");
      for (const int64_t number : stored.integers(BlobField::kSections)) {
        blob.sections.push_back(container_.section(number).data());
        blob.sizes.push_back(container_.section(number).size());
      }
      prebuilt->blobs.emplace(stored.text(BlobField::kPartition), std::move(blob));
    }
    num_nodes_ = 0;
    std::unique_ptr<Graph> graph = decode_graph(message.message(VariantField::kGraph), 0);
    require(std::ranges::none_of(graph->input_types(), &Tensor::is_absent),
            "an input of the package has no type");
    verify(*graph);
    graph->prebuilt = prebuilt;
    return graph;
  }

  std::unique_ptr<Graph> decode_graph(const Message& message, size_t depth) {
    check_nesting(depth);
    auto graph = std::make_unique<Graph>();
    Values values;
    const std::vector<Message> inputs = message.all(GraphField::kInputs);
    for (const Message& input : inputs) {
      Value& value = *values.emplace_back(graph->add_input(
          input.text(ValueField::kName), decode_type(input.message(ValueField::kType))));
      annotate(value, input);
      if (const Tensor type = decode_type(input.message(ValueField::kSuggested));
          !type.is_absent()) {
        value.suggested = std::make_shared<Tensor>(type);
      }
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const std::optional<uint64_t> lod = inputs[i].find_number(ValueField::kLod)) {
        values[i]->lod = entry_of(values, *lod, "input");
      }
    }
    for (const Message& constant : message.all(GraphField::kConstants)) {
      values.push_back(graph->add_constant(
          constant.text(ValueField::kName),
          entry_of(constants_, constant.number(ValueField::kNumber), "constant")));
      annotate(*values.back(), constant);
    }
    for (const Message& node : message.all(GraphField::kNodes)) {
      decode_node(node, depth, *graph, values);
    }
    for (const Message& output : message.all(GraphField::kOutputs)) {
      graph->add_output(output.text(ValueField::kName),
                        entry_of(values, output.number(ValueField::kNumber), "value"));
    }
    const uint64_t captures = message.number(GraphField::kCaptures);
    require(captures <= inputs.size(), "a graph of the package has more captures than inputs");
    graph->seal(captures);
    return graph;
  }

  void decode_node(const Message& message, size_t depth, Graph& graph, Values& values) {
    check_node_count(++num_nodes_);
    Operation operation{.domain = message.text(NodeField::kDomain),
                        .op = message.text(NodeField::kOp),
                        .version = static_cast<int32_t>(message.number(NodeField::kVersion)),
                        .name = message.text(NodeField::kName),
                        .source_op = message.text(NodeField::kSourceOp)};
    operation.definition = registry_.find_op(operation.domain, operation.op, operation.version);
    for (const Message& attribute : message.all(NodeField::kAttributes)) {
      const Graph* body =
          operation.attributes.emplace_back(decode_attribute(attribute, depth))->body();
      operation.num_captures += body != nullptr ? body->num_captures() : 0;
    }
    Values inputs;
    for (const int64_t number : message.integers(NodeField::kInputs)) {
      inputs.push_back(number != -1 ? entry_of(values, number, "value") : nullptr);
    }
    const std::vector<Message> outputs = message.all(NodeField::kOutputs);
    require(
        !outputs.empty() && operation.num_captures <= inputs.size() &&
            std::ranges::all_of(std::span(inputs).last(operation.num_captures), std::identity()),
        "a node of the package lacks an output or a capture");
    std::vector<std::string> names;
    for (const Message& output : outputs) {
      names.push_back(output.text(ValueField::kName));
    }
    const Node& node = graph.add_node(std::move(operation), std::move(inputs), names);
    for (size_t i = 0; i < outputs.size(); ++i) {
      annotate(*values.emplace_back(node.outputs()[i]), outputs[i]);
    }
  }

  std::shared_ptr<const Attribute> decode_attribute(const Message& message, size_t depth) {
    const std::string name = message.text(AttributeField::kName);
    const auto kind = static_cast<hxr_attribute_kind>(message.number(AttributeField::kKind));
    const auto make = [&](sdk::Attribute::Content content, std::shared_ptr<const Graph> body = {}) {
      const sdk::Attribute attribute(name, std::move(content));
      sdk::Attribute::StringTable strings;
      return std::make_shared<Attribute>(attribute.to_abi(strings), std::move(body));
    };
    switch (kind) {
      case HXR_ATTRIBUTE_INTS:
        return make(message.integers(AttributeField::kInts));
      case HXR_ATTRIBUTE_FLOATS:
        return make(message.reals(AttributeField::kFloats));
      case HXR_ATTRIBUTE_STRINGS:
        return make(decode_texts(message, AttributeField::kStrings));
      case HXR_ATTRIBUTE_TENSOR: {
        const Tensor tensor =
            entry_of(constants_, message.number(AttributeField::kConstant), "constant")->load();
        return make(TensorView(tensor));
      }
      case HXR_ATTRIBUTE_GRAPH: {
        const std::shared_ptr<Graph> body =
            decode_graph(message.message(AttributeField::kGraph), depth + 1);
        return make(body->seal(body->num_captures()), body);
      }
      default:
        fail(HXR_ERROR_INVALID, "the attribute '", name, "' has the unknown kind ", kind);
    }
  }

  const Registry& registry_;
  Container container_;
  std::shared_ptr<const void> storage_;
  std::vector<std::shared_ptr<const Constant>> constants_;
  std::vector<Prebuilt::Target> devices_;
  size_t num_nodes_ = 0;  ///< Of one variant, with its bodies.
};

Model decode(const std::shared_ptr<const Registry>& registry, std::string_view bytes,
             std::shared_ptr<const void> storage, const OptionalPath& params) {
  if (params) {
    fail(HXR_ERROR_USAGE, "a package holds its own weights, so it takes no file of them");
  }
  try {
    Decoder decoder(*registry, bytes, std::move(storage));
    Model model = model_of(registry, decoder.decode_model());
    model.format = "package";
    model.package =
        decode_settings(decoder.manifest().message(ManifestField::kSettings), *model.graph);
    model.package->cache->entries = decode_pairs(decoder.manifest(), ManifestField::kCache);
    return model;
  } catch (const protozero::exception&) {
    fail(HXR_ERROR_INVALID, "the package is damaged: its manifest cannot be decoded");
  }
}

}  // namespace
}  // namespace package

bool is_package(std::span<const std::byte> bytes) {
  return view_of(bytes.data(), bytes.size()).starts_with(package::kMagic);
}

bool is_package(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) {
    return false;
  }
  std::array<char, package::kMagic.size()> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return path.extension() == ".hexrun" || is_package(std::as_bytes(std::span(start)));
}

Model read_package(const std::shared_ptr<const Registry>& registry,
                   const std::filesystem::path& path, const OptionalPath& params) {
  const auto read = [&] {
    const auto file = std::make_shared<MappedFile>(path);
    check_downloaded(file->bytes());
    return package::decode(registry, view_of(file->bytes().data(), file->bytes().size()), file,
                           params);
  };
  Model model = in_file(read, path);
  model.path = path;
  model.files = {path};
  return model;
}

Model read_package(const std::shared_ptr<const Registry>& registry,
                   std::span<const std::byte> bytes, const OptionalPath& params) {
  const auto read = [&] {
    const std::shared_ptr<void> copy(allocate_lasting(bytes.size()), deallocate);
    if (!copy) {
      throw std::bad_alloc();
    }
    std::ranges::copy(bytes, static_cast<std::byte*>(copy.get()));
    return package::decode(registry, view_of(copy.get(), bytes.size()), copy, params);
  };
  return in_context(read, "cannot load the package from memory");
}

}  // namespace hexrun::core
