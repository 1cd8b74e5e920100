#include "package/writer.hpp"

#include "base/boundary.hpp"
#include "base/hash.hpp"
#include "base/thread_context.hpp"
#include "partition/programs.hpp"

namespace hexrun::core::package {
namespace {

std::string_view elements_of(const Tensor& tensor) { return view_of(tensor.data, tensor.bytes()); }

Draft encode_type(const Tensor& type) {
  return Draft()
      .number(TypeField::kDtype, type.dtype)
      .number(TypeField::kHasRank, type.has_rank() ? 1 : 0)
      .integers(TypeField::kExtents, type.shape());
}

Draft encode_value(const Value& value) {
  const double* range = value.abi()->range;
  return Draft()
      .text(ValueField::kName, value.name())
      .reals(ValueField::kRange, {range, range != nullptr ? 2U : 0U})
      .number(ValueField::kHoldsProbabilities, value.holds_probabilities() ? 1 : 0);
}

Draft encode_input(const Value& input, const Values& all) {
  Draft draft = encode_value(input).message(ValueField::kType, encode_type(input.known));
  if (input.suggested) {
    draft.message(ValueField::kSuggested, encode_type(*input.suggested));
  }
  if (const auto lod = std::ranges::find(all, input.lod); lod != all.end()) {
    draft.number(ValueField::kLod, lod - all.begin());
  }
  return draft;
}

void add_pairs(Draft& draft, uint32_t field, const std::map<std::string, std::string>& pairs) {
  for (const auto& [key, value] : pairs) {
    draft.message(field, Draft().text(PairField::kKey, key).text(PairField::kValue, value));
  }
}

Draft encode_settings(const PackageSettings& settings) {
  Draft draft;
  for (const std::string& name : settings.devices) {
    draft.text(SettingsField::kDevices, name);
  }
  for (const std::string& option : settings.device_options) {
    draft.text(SettingsField::kDeviceOptions, option);
  }
  add_pairs(draft, SettingsField::kNodePins, settings.node_pins);
  add_pairs(draft, SettingsField::kOperatorPins, settings.operator_pins);
  for (const auto& [name, range] : settings.ranges) {
    draft.message(SettingsField::kRanges,
                  Draft().text(ValueField::kName, name).reals(ValueField::kRange, range));
  }
  Shape lods;
  for (const auto& [output, offsets] : settings.output_lods) {
    lods.insert(lods.end(), {static_cast<int64_t>(output), static_cast<int64_t>(offsets)});
  }
  return draft.text(SettingsField::kPrecision, settings.precision)
      .number(SettingsField::kOptimize, settings.optimize ? 1 : 0)
      .integers(SettingsField::kBuckets, settings.buckets)
      .integers(SettingsField::kOutputLods, lods);
}

Excerpt copy_excerpt(const hxr_excerpt& given) {
  require(given.rank >= 0 && given.rank <= HXR_MAX_RANK, "an excerpt has the rank ", given.rank);
  const auto walk = [&](int64_t offset, const int64_t* strides) {
    Shape list(strides, strides + given.rank);
    list.insert(list.begin(), offset);
    return list;
  };
  return {{given.extents, given.extents + given.rank},
          walk(given.constant_offset, given.constant_strides),
          walk(given.section_offset, given.section_strides)};
}

}  // namespace

size_t Writer::add_blob_section(std::string_view bytes, std::span<const hxr_excerpt> excerpts) {
  const size_t section = container_.add_section(bytes);
  std::map<std::shared_ptr<const Constant>, std::vector<Excerpt>> by_constant;
  for (const hxr_excerpt& excerpt : excerpts) {
    const Value& value = Value::from(excerpt.constant);
    value.loadable();
    by_constant[value.constant()].push_back(copy_excerpt(excerpt));
  }
  for (auto& [constant, own] : by_constant) {
    const Tensor& type = constant->type();
    if (!in_blobs_.contains(constant) && are_sound(own, type, bytes) &&
        elements_of(gather(own, type, bytes)) == elements_of(constant->load())) {
      in_blobs_[constant] = {section, std::move(own)};
    }
  }
  return section;
}

Draft Writer::save_blob(const Partition& partition, size_t device) {
  struct BlobWriter : hxr_blob_writer {
    Writer& owner;
    mutable Shape sections;
  };
  const auto add = [](const hxr_blob_writer* writer, const void* bytes, size_t size,
                      const hxr_excerpt* const* excerpts, size_t num_excerpts) {
    return guard([&] {
      const auto& self = *static_cast<const BlobWriter*>(writer);
      self.sections.push_back(static_cast<int64_t>(
          self.owner.add_blob_section(view_of(bytes, size), adopt_all(excerpts, num_excerpts))));
    });
  };
  const BlobWriter writer{{sizeof(hxr_blob_writer), add}, *this};
  partition.device->call(
      [&] { check(partition.device->backend->save(partition.program.get(), &writer)); });
  return Draft()
      .text(BlobField::kPartition, fingerprint_of(partition))
      .number(BlobField::kDevice, device)
      .integers(BlobField::kSections, writer.sections);
}

size_t Writer::number_of(const std::shared_ptr<const Constant>& constant) {
  const auto [entry, is_new] = numbers_.emplace(constant, numbers_.size());
  if (is_new) {
    this_thread_context().cancellation.check();
    const auto found = in_blobs_.find(constant);
    const Home home = found != in_blobs_.end()
                          ? found->second
                          : Home{container_.add_section(elements_of(constant->load()))};
    Draft draft;
    draft.message(ConstantField::kType, encode_type(constant->type()))
        .number(ConstantField::kSection, home.section);
    for (const Excerpt& excerpt : home.excerpts) {
      draft.message(ConstantField::kExcerpts,
                    Draft()
                        .integers(ExcerptField::kExtents, excerpt.extents)
                        .integers(ExcerptField::kInConstant, excerpt.in_constant)
                        .integers(ExcerptField::kInSection, excerpt.in_section));
    }
    manifest_.message(ManifestField::kConstants, draft);
  }
  return entry->second;
}

Draft Writer::encode(const Attribute& attribute) {
  Draft draft;
  draft.text(AttributeField::kName, attribute.name).number(AttributeField::kKind, attribute.kind);
  const void* data = attribute.data;
  switch (attribute.kind) {
    case HXR_ATTRIBUTE_INTS:
      return draft.integers(AttributeField::kInts,
                            {static_cast<const int64_t*>(data), attribute.count});
    case HXR_ATTRIBUTE_FLOATS:
      return draft.reals(AttributeField::kFloats,
                         {static_cast<const double*>(data), attribute.count});
    case HXR_ATTRIBUTE_TENSOR: {
      const Tensor tensor = Tensor::borrow(static_cast<const hxr_tensor*>(data)).cloned();
      return draft.number(AttributeField::kConstant, number_of(std::make_shared<Constant>(tensor)));
    }
    case HXR_ATTRIBUTE_GRAPH:
      return draft.message(AttributeField::kGraph, encode(*attribute.body()));
    default:
      for (size_t i = 0; i < attribute.count; ++i) {
        draft.text(AttributeField::kStrings,
                   {static_cast<const char* const*>(data)[i], attribute.lengths[i]});
      }
      return draft;
  }
}

Draft Writer::encode(const Graph& graph) {
  Draft draft;
  Shape numbers(graph.values().size());
  int64_t next = 0;
  for (const Value* input : graph.inputs()) {
    numbers[input->id()] = next++;
    draft.message(GraphField::kInputs, encode_input(*input, graph.inputs()));
  }
  for (const Value& value : graph.values()) {
    if (value.is_constant() && value.is_used()) {
      numbers[value.id()] = next++;
      draft.message(GraphField::kConstants,
                    encode_value(value).number(ValueField::kNumber, number_of(value.constant())));
    }
  }
  for (const Node& node : graph.nodes()) {
    const Operation& operation = node.operation();
    Shape inputs;
    for (const Value* input : node.inputs()) {
      inputs.push_back(input != nullptr ? numbers[input->id()] : -1);
    }
    Draft encoded;
    encoded.text(NodeField::kDomain, operation.domain)
        .text(NodeField::kOp, operation.op)
        .number(NodeField::kVersion, static_cast<uint32_t>(operation.version))
        .text(NodeField::kName, operation.name)
        .text(NodeField::kSourceOp, operation.source_op)
        .integers(NodeField::kInputs, inputs);
    for (const Value* output : node.outputs()) {
      numbers[output->id()] = next++;
      encoded.message(NodeField::kOutputs, encode_value(*output));
    }
    for (const auto& attribute : operation.attributes) {
      encoded.message(NodeField::kAttributes, encode(*attribute));
    }
    draft.message(GraphField::kNodes, encoded);
  }
  for (const auto& [name, value] : graph.outputs()) {
    draft.message(
        GraphField::kOutputs,
        Draft().text(ValueField::kName, name).number(ValueField::kNumber, numbers[value->id()]));
  }
  return draft.number(GraphField::kCaptures, graph.num_captures());
}

void Writer::finish(const PackageSettings& settings, const std::vector<Device>& devices,
                    std::span<const Draft> variants) {
  manifest_.text(ManifestField::kWriter, HEXRUN_VERSION)
      .message(ManifestField::kSettings, encode_settings(settings));
  for (const Device& device : devices) {
    manifest_.message(ManifestField::kDevices,
                      Draft()
                          .text(TargetField::kBackend, device.target.backend)
                          .text(TargetField::kDetails, device.target.details));
  }
  for (const Draft& variant : variants) {
    manifest_.message(ManifestField::kVariants, variant);
  }
  add_pairs(manifest_, ManifestField::kCache, settings.cache->entries);
  container_.finish(std::move(manifest_));
}

}  // namespace hexrun::core::package
