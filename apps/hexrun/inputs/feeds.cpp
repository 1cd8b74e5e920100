#include "inputs/feeds.hpp"

#include <random>

#include "inputs/tensor_argument.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli {
namespace {

constexpr int64_t kLongestRange = 1'000'000;

/// The shapes of "1x3x48x64..2000", in an order that depends only on their number and the seed, so
/// that the ranges of several inputs move together. An empty text is a scalar's shape.
std::vector<Shape> parse_shapes(std::string_view given, uint64_t seed) {
  Shape first;
  Shape steps;
  int64_t count = 1;
  for (const std::string_view extent :
       given.empty() ? std::vector<std::string_view>() : split(given, 'x')) {
    const size_t dots = extent.find("..");
    first.push_back(parse_number<uint32_t>(extent.substr(0, dots)));
    steps.push_back(dots == std::string_view::npos ? 0 : 1);
    if (steps.back() != 0) {
      const int64_t length = parse_number<uint32_t>(extent.substr(dots + 2)) - first.back() + 1;
      usage_if(length < 1 || length > kLongestRange, "the range ", extent, " must hold from 1 to ",
               kLongestRange, " extents");
      usage_if(std::ranges::count(steps, 1) > 1 && length != count,
               "the ranges move together, but differ in length");
      count = length;
    }
  }
  std::vector<Shape> shapes(count, first);
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::transform(first, steps, shapes[i].begin(),
                           [&](int64_t extent, int64_t step) { return extent + i * step; });
  }
  std::ranges::shuffle(shapes, std::mt19937_64(seed));
  return shapes;
}

}  // namespace

InputSettings::InputSettings(const Arguments& arguments, const Settings& settings)
    : inputs(arguments.list("input")),
      shapes(arguments.list("shape")),
      lods(arguments.list("lod")),
      seed(arguments.get<uint64_t>("seed")),
      before(settings.model().before),
      picture_flags(arguments.flags_with_key("models[].before.")) {}

void InputSettings::refuse_picture_options() const {
  usage_if(!picture_flags.empty(), join(picture_flags), picture_flags.size() > 1 ? " are" : " is",
           " for pictures, and no input is one");
}

Feeds::Feeds(const InputSettings& given, const Runtime& runtime, const Model& model)
    : ports_(model.inputs()), num_required_(ports_.size()), seed_(given.seed) {
  std::ranges::copy(model.optional_inputs(), std::back_inserter(ports_));
  for (const auto& [name, type] : ports_) {
    feeds_.push_back({std::string(name), type.dtype,
                      type.has_rank() ? std::optional(type.copy_shape()) : std::nullopt});
  }
  bind_shapes(given, model);
  const bool has_picture = bind_files(given, runtime, model);
  bind_lods(given, model);
  if (!has_picture) {
    given.refuse_picture_options();
  }
  for (const Feed& feed : feeds_) {
    usage_if(feed.shapes.size() > 1 && feed.shapes.size() != num_variants(), "input '", feed.name,
             "' has ", feed.shapes.size(), " shapes and another has ", num_variants(),
             ", but they move together");
  }
}

size_t Feeds::index_of(const std::string& name, const Model& model) const {
  const auto found = std::ranges::find(feeds_, name, &Feed::name);
  return found != feeds_.end() ? found - feeds_.begin() : model.find_input(name);
}

void Feeds::bind_shapes(const InputSettings& given, const Model& model) {
  for (const std::string& argument : given.shapes) {
    const auto [name, extents] = split_name(argument, ports_);
    usage_if(!name && num_required_ != 1, "--shape '", argument, "' needs a name: NAME=", argument);
    const auto parse = [&, &typed = extents] { return parse_shapes(typed, seed_); };
    std::ranges::copy(in_context(parse, "--shape '", argument, "'"),
                      std::back_inserter(feeds_[name ? index_of(*name, model) : 0].shapes));
  }
  for (size_t index = 0; index < feeds_.size(); ++index) {
    if (!feeds_[index].shapes.empty()) {
      generate(index);
    }
  }
}

// A picture with no name takes the first open input that could be one. It also gives the inputs
// that tell a Paddle detector its size, unless others do.
bool Feeds::bind_files(const InputSettings& given, const Runtime& runtime, const Model& model) {
  const auto first_open = [&](bool for_picture) -> size_t {
    const auto suits = [&](const Feed& feed) {
      return feed.shapes.empty() && (!for_picture || !feed.declared || feed.declared->size() > 2);
    };
    return std::ranges::find_if(required(), suits) - required().begin();
  };
  const auto bind = [&](size_t index, Array array) {
    feeds_[index].shapes = {array.shape};
    feeds_[index].elements = std::move(array);
  };
  std::map<size_t, Array> from_pictures;
  for (const NamedArgument& argument : named_first(given.inputs, ports_)) {
    size_t index = argument.name ? index_of(*argument.name, model) : first_open(false);
    usage_if(!argument.name && index == num_required_, "the model has ", num_required_,
             " inputs, so none is left for '", argument.value, "'");
    usage_if(!feeds_[index].shapes.empty(), "input '", feeds_[index].name, "' is given twice");
    TensorArgument source = in_context([&] { return TensorArgument(argument.value, runtime); },
                                       "input '", feeds_[index].name, "'");
    if (!source.is_picture) {
      bind(index, convert_f64_to_f32(std::move(source.array), feeds_[index].dtype, argument.value));
      continue;
    }
    index = !argument.name && first_open(true) < num_required_ ? first_open(true) : index;
    Json before = given.before;
    before["input"] = feeds_[index].name;
    const std::vector<Port> ports = index < num_required_ ? model.inputs() : ports_;
    from_pictures = in_context([&] { return source.preprocess(before, ports); }, "input '",
                               feeds_[index].name, "'");
    bind(index, std::move(from_pictures[index]));
  }
  for (auto& [index, array] : from_pictures) {
    if (feeds_[index].shapes.empty()) {
      bind(index, std::move(array));
    }
  }
  return !from_pictures.empty();
}

void Feeds::bind_lods(const InputSettings& given, const Model& model) {
  for (const std::string& argument : given.lods) {
    const auto [name, offsets] = split_name(argument, ports_);
    usage_if(!name && num_required_ != 1, "--lod '", argument, "' needs a name: NAME=", argument);
    Shape level;
    for (const std::string_view offset : split(offsets, ',')) {
      level.push_back(
          in_context([&] { return parse_number<int64_t>(offset); }, "--lod '", argument, "'"));
    }
    std::ranges::copy(pack_lod({level}),
                      std::back_inserter(feeds_[name ? index_of(*name, model) : 0].lod));
  }
}

void Feeds::generate(size_t index) {
  Feed& feed = feeds_[index];
  const auto size_of_shape = [](const Shape& shape) { return count_elements(shape); };
  feed.elements =
      seeded(feed.dtype, std::ranges::max(feed.shapes, {}, size_of_shape), seed_ + index);
}

std::vector<std::string> Feeds::fill_missing() {
  std::vector<std::string> filled;
  for (size_t index = 0; index < num_required_; ++index) {
    Feed& feed = feeds_[index];
    if (!feed.shapes.empty() || !feed.declared) {
      continue;
    }
    Shape shape = *feed.declared;
    if (!shape.empty() && !is_known(shape[0])) {
      shape[0] = 1;
    }
    if (all_known(shape)) {
      feed.shapes = {shape};
      generate(index);
      filled.push_back(text("'", feed.name, "' ", feed.elements.view()));
    }
  }
  return filled;
}

std::string Feeds::describe_with_guesses(
    const std::function<std::string(const Feeds&)>& describe) const {
  Feeds guessed = *this;
  guessed.fill_missing();
  try {
    return describe(guessed);
  } catch (const Error&) {
    return describe(*this);
  }
}

bool Feeds::is_complete() const {
  return std::ranges::none_of(required(), [](const Feed& feed) { return feed.shapes.empty(); });
}

void Feeds::require_complete() const {
  for (const Feed& feed : required()) {
    require(!feed.shapes.empty(), "input '", feed.name, "' (", name_of(feed.dtype),
            feed.declared ? text(*feed.declared) : "[...]",
            ") is missing; give it with --input or --shape");
  }
}

size_t Feeds::num_variants() const {
  size_t count = 1;
  for (const Feed& feed : feeds_) {
    count = std::max(count, feed.shapes.size());
  }
  return count;
}

void Feeds::require_one_variant() const {
  usage_if(num_variants() > 1, "--shape: only 'hexrun bench' takes several for an input");
}

std::vector<TensorView> Feeds::variant(size_t index) const {
  std::vector<TensorView> tensors(num_required_);
  for (size_t i = 0; i < feeds_.size(); ++i) {
    const Feed& feed = feeds_[i];
    if (!feed.shapes.empty()) {
      tensors.resize(std::max(tensors.size(), i + 1));
      tensors[i] = TensorView(feed.elements.dtype, feed.shapes[index % feed.shapes.size()],
                              feed.elements.bytes.data())
                       .with_lod(feed.lod);
    }
  }
  return tensors;
}

}  // namespace hexrun::cli
