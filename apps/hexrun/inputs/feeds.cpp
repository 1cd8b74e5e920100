#include "inputs/feeds.hpp"

#include <cstring>
#include <random>

#include "inputs/folders.hpp"
#include "inputs/shapes.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli {
namespace {

/// A folder's files, in the order of the numbers in their names: 9.npy comes before 10.npy.
std::vector<InputFile> files_of_steps(const std::string& folder) {
  std::vector<InputFile> files = find_input_files({folder}, [](const auto&) { return false; });
  require(!files.empty(), "the folder '", folder, "' has no files");
  for (const InputFile& one : files) {
    require(one.fault.empty(), "cannot read '", one.file.string(), "': ", one.fault);
  }
  std::ranges::sort(files, [](const InputFile& a, const InputFile& b) {
    return strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
  return files;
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

Feeds::Feeds(const InputSettings& given, const Runtime& runtime, const Model& model,
             const std::vector<std::string>& states)
    : ports_(model.inputs()),
      num_required_(ports_.size()),
      seed_(given.seed),
      is_stream_(!states.empty()) {
  std::ranges::copy(model.optional_inputs(), std::back_inserter(ports_));
  for (const auto& [name, type] : ports_) {
    feeds_.push_back({std::string(name), type.dtype,
                      type.has_rank() ? std::optional(type.copy_shape()) : std::nullopt});
    feeds_.back().is_state = std::ranges::count(states, name) > 0;
  }
  bind_shapes(given, model);
  const bool has_picture = bind_files(given, runtime, model);
  bind_lods(given, model);
  if (!has_picture) {
    given.refuse_picture_options();
  }
  check_counts();
}

TensorView Feeds::Feed::tensor(size_t index) const {
  const Array& array = arrays[arrays.size() > 1 ? index : 0];
  return TensorView(array.dtype, shapes[index], array.bytes.data()).with_lod(lod);
}

void Feeds::check_counts() const {
  for (const Feed& feed : feeds_) {
    usage_if(feed.is_state && feed.shapes.size() > 1, "input '", feed.name,
             "' is a state, so it takes only its first value, but it is given ",
             feed.shapes.size());
  }
  for (const Feed& feed : feeds_) {
    const size_t count = feed.shapes.size();
    if (count <= 1 || count == num_variants()) {
      continue;
    }
    usage_if(!is_stream_, "input '", feed.name, "' has ", count, " shapes and another has ",
             num_variants(), ", but they move together");
    usage_if(feed.arrays.size() > 1, "input '", feed.name, "' is given ", count,
             " times, but there are ", num_variants(), " steps; give it once, or for each step");
  }
}

size_t Feeds::index_of(const std::string& name, const Model& model) const {
  const auto found = std::ranges::find(feeds_, name, &Feed::name);
  return found != feeds_.end() ? found - feeds_.begin() : model.find_input(name);
}

std::optional<std::string> Feeds::only_input() const {
  if (std::ranges::count(required(), false, &Feed::is_state) != 1) {
    return std::nullopt;
  }
  return std::ranges::find(required(), false, &Feed::is_state)->name;
}

void Feeds::bind_shapes(const InputSettings& given, const Model& model) {
  for (const std::string& argument : given.shapes) {
    const auto [name, extents] = split_name(argument, ports_);
    usage_if(!name && !only_input(), "--shape '", argument, "' needs a name: NAME=", argument);
    const auto parse = [&typed = extents] { return parse_shapes(typed); };
    std::vector<Shape> shapes = in_context(parse, "--shape '", argument, "'");
    has_range_ = has_range_ || shapes.size() > 1;
    if (!is_stream_) {
      // The order depends only on their number and the seed, so several inputs' move together.
      std::ranges::shuffle(shapes, std::mt19937_64(seed_));
    }
    Feed& feed = feeds_[index_of(name ? *name : only_input().value_or(""), model)];
    std::ranges::move(shapes, std::back_inserter(feed.shapes));
  }
  for (size_t index = 0; index < feeds_.size(); ++index) {
    if (!feeds_[index].shapes.empty()) {
      generate(index);
    }
  }
}

std::vector<NamedArgument> Feeds::step_arguments(const InputSettings& given) {
  std::vector<NamedArgument> arguments;
  for (const std::string& typed : given.inputs) {
    NamedArgument argument = split_name(typed, ports_);
    argument.name = argument.name ? argument.name : only_input();
    if (!is_folder(argument.value)) {
      arguments.push_back(argument);
      continue;
    }
    usage_if(!argument.name, "--input '", typed,
             "' is a folder of steps, and needs a name: NAME=", typed);
    for (const InputFile& one : files_of_steps(argument.value)) {
      arguments.push_back({argument.name, one.file.string()});
      found_files_.push_back(one.file);
    }
  }
  std::ranges::stable_partition(arguments, [](const auto& one) { return one.name.has_value(); });
  return arguments;
}

// A picture with no name takes the first open input that could be one. It also gives the inputs
// that tell a Paddle detector its size, unless others do.
bool Feeds::bind_files(const InputSettings& given, const Runtime& runtime, const Model& model) {
  const auto first_open = [&](bool for_picture) -> size_t {
    const auto suits = [&](const Feed& feed) {
      return feed.is_missing() && (!for_picture || !feed.declared || feed.declared->size() > 2);
    };
    return std::ranges::find_if(required(), suits) - required().begin();
  };
  const auto bind = [&](size_t index, Array array) {
    feeds_[index].shapes.push_back(array.shape);
    feeds_[index].arrays.push_back(std::move(array));
  };
  std::vector<bool> is_filled;
  for (const Feed& feed : feeds_) {
    is_filled.push_back(!feed.shapes.empty());
  }
  std::map<size_t, Array> from_pictures;
  for (const NamedArgument& argument :
       is_stream_ ? step_arguments(given) : named_first(given.inputs, ports_)) {
    size_t index = argument.name ? index_of(*argument.name, model) : first_open(false);
    const bool is_left_over = !argument.name && index == num_required_;
    usage_if(is_left_over && is_stream_, "no input is left for '", argument.value,
             "'; to give an input for several steps, name it each time");
    usage_if(is_left_over, "the model has ", num_required_, " inputs, so none is left for '",
             argument.value, "'");
    usage_if(is_stream_ ? is_filled[index] : !feeds_[index].shapes.empty(), "input '",
             feeds_[index].name, "' is given twice");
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
    if (feeds_[index].is_missing()) {
      bind(index, std::move(array));
    }
  }
  return !from_pictures.empty();
}

void Feeds::bind_lods(const InputSettings& given, const Model& model) {
  for (const std::string& argument : given.lods) {
    const auto [name, offsets] = split_name(argument, ports_);
    usage_if(!name && !only_input(), "--lod '", argument, "' needs a name: NAME=", argument);
    Shape level;
    for (const std::string_view offset : split(offsets, ',')) {
      level.push_back(
          in_context([&] { return parse_number<int64_t>(offset); }, "--lod '", argument, "'"));
    }
    Feed& feed = feeds_[index_of(name ? *name : only_input().value_or(""), model)];
    std::ranges::copy(pack_lod({level}), std::back_inserter(feed.lod));
  }
}

void Feeds::generate(size_t index) {
  Feed& feed = feeds_[index];
  const auto size_of_shape = [](const Shape& shape) { return count_elements(shape); };
  const Shape largest = std::ranges::max(feed.shapes, {}, size_of_shape);
  // A random attention mask would hide half of a stream's cache, and so halve its work.
  const bool is_ones = is_stream_ && !is_float(feed.dtype);
  feed.arrays = {is_ones ? ones(feed.dtype, largest) : seeded(feed.dtype, largest, seed_ + index)};
}

std::vector<std::string> Feeds::fill_missing() {
  std::vector<std::string> filled;
  for (size_t index = 0; index < num_required_; ++index) {
    Feed& feed = feeds_[index];
    if (!feed.is_missing() || !feed.declared) {
      continue;
    }
    Shape shape = *feed.declared;
    if (!shape.empty() && !is_known(shape[0])) {
      shape[0] = 1;
    }
    if (all_known(shape)) {
      feed.shapes = {shape};
      generate(index);
      filled.push_back(text("'", feed.name, "' ", feed.tensor(0)));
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

bool Feeds::is_complete() const { return std::ranges::none_of(required(), &Feed::is_missing); }

void Feeds::require_complete() const {
  for (const Feed& feed : required()) {
    require(!feed.is_missing(), "input '", feed.name, "' (", name_of(feed.dtype),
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
  usage_if(num_variants() > 1,
           "--shape: only 'hexrun bench' takes several for an input, unless there is a --state");
}

std::vector<TensorView> Feeds::variant(size_t index) const {
  std::vector<TensorView> tensors(num_required_);
  for (size_t i = 0; i < feeds_.size(); ++i) {
    const Feed& feed = feeds_[i];
    if (!feed.shapes.empty()) {
      tensors.resize(std::max(tensors.size(), i + 1));
      tensors[i] = feed.tensor(index % feed.shapes.size());
    }
  }
  return tensors;
}

std::vector<TensorView> Feeds::step(size_t index) const {
  std::vector<TensorView> tensors;
  for (const Feed& feed : feeds_) {
    if (!feed.is_state) {
      tensors.push_back(feed.is_missing() ? TensorView()
                                          : feed.tensor(std::min(index, feed.shapes.size() - 1)));
    }
  }
  return tensors;
}

bool Feeds::is_open_ended() const {
  const auto has_several = [](const Feed& feed) { return feed.arrays.size() > 1; };
  return !has_range_ && std::ranges::none_of(feeds_, has_several);
}

NamedTensors Feeds::first_states() const {
  NamedTensors states;
  for (const Feed& feed : feeds_) {
    if (feed.is_state && !feed.shapes.empty()) {
      states.emplace(feed.name, feed.tensor(0));
    }
  }
  return states;
}

}  // namespace hexrun::cli
