// A model in any format: read, inspected, compiled and run.
#include "lib/io/files.hpp"
#include "lib/tensors/npy.hpp"
#include "package/container.hpp"
#include "support/heap.hpp"
#include "targets.hpp"

namespace hexrun::fuzz {
namespace {

/// As `seeds.py` writes them. An input is a .npy file, and its offsets are another.
enum Part : uint8_t { kModel = 1, kWeights, kInput, kOffsets };

/// The given elements, repeated or cut to suit what the model says of its input.
Array fitted(const TensorView& declared, const Array& given) {
  if (given.dtype == declared.dtype && std::ssize(given.shape) == declared.rank &&
      !all_known(declared.shape())) {
    return given;
  }
  Shape shape = declared.has_rank() ? declared.copy_shape() : given.shape;
  std::ranges::replace(shape, HXR_UNKNOWN, 2);
  require(count_bytes(declared.dtype, shape) <= kMegabytes << 18, "the input is too large to try");
  Array array(declared.dtype, shape);
  for (size_t i = 0; i < array.bytes.size() && !given.bytes.empty(); ++i) {
    array.bytes[i] = given.bytes[i % given.bytes.size()];
  }
  return array;
}

/// So that a sanitizer sees whether every byte is there.
void read_all(const Result& result) {
  for (size_t i = 0; i < result.size(); ++i) {
    expect(Array(result[i].tensor).view().has_shape(), "an output has a shape");
  }
}

void run_out_of_memory(const Session& session, const std::vector<TensorView>& inputs,
                       int64_t doomed) {
  try {
    const testing::HeapFault fault(doomed);
    session.run(inputs);
  } catch (const Error& error) {
    if (error.status() != HXR_ERROR_MEMORY) {
      throw;
    }
  }
}

}  // namespace

void exercise(const Model& model, const std::vector<Feed>& feeds, unsigned way,
              std::optional<int64_t> doomed) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::milliseconds(milliseconds);
  const char* device = std::getenv("HEXRUN_FUZZ_DEVICE");
  const SessionOptions options{
      .devices = device != nullptr ? device : (way % 4 == 0 ? "ref" : "cpu"),
      .threads = 1,
      .optimize = way / 4 % 4 != 0,
      .precision = way / 16 % 8 == 0 ? "int8" : "fp32",
      .cache_folder = "",
      .memory_limit = kMegabytes << 20,
      .timeout_ms = milliseconds,
      .cancelled = [&] { return Clock::now() > deadline; },
  };
  const Session session(model, options);
  std::vector<TensorView> inputs;
  for (const Feed& feed : feeds) {
    inputs.push_back(feed.array.view().with_lod(feed.lod));
  }
  if (doomed) {
    run_out_of_memory(session, inputs, *doomed);
  }
  const bool reports = way / 128 == 1;
  read_all(session.run(inputs, {.profile = reports}));
  if (reports) {
    session.explain(inputs);
    model.inspect();
  }
}

void try_model(std::string_view input) {
  std::string_view bytes;
  ModelOptions options;
  std::vector<Feed> feeds;
  for (const auto& [part, contents] : parts_of(input)) {
    if (part == kModel) {
      bytes = contents;
    } else if (part == kWeights) {
      write_file(options.params.emplace(scratch_folder() / "weights"), {contents});
    } else if (part == kInput) {
      feeds.push_back({parse_npy(contents)});
    } else if (const size_t index = part - kOffsets; index < feeds.size()) {
      feeds[index].lod = parse_npy(contents).view().to_vector<int64_t>();
    }
  }
  const std::vector<char> exact(bytes.begin(), bytes.end());  // Its end is then a guarded one.
  const Model model(runtime(), std::as_bytes(std::span(exact)), options);
  const std::vector<Port> ports = model.inputs();
  feeds.resize(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    feeds[i].array = fitted(ports[i].tensor, feeds[i].array);
  }
  exercise(model, feeds, std::hash<std::string_view>()(input) % 256);
}

// The parts are a package's manifest, its sections and its inputs. They get the right checksums, so
// that what lies behind those is reached. The input itself is tried as a package too.
void try_package(std::string_view input) {
  using namespace core::package;
  try {
    const std::string whole = text(kMagic, input);
    Model(runtime(), std::as_bytes(std::span(whole)));
  } catch (const Error& error) {
    expect(error.status() == HXR_ERROR_INVALID, "a damaged package is a bad model");
  }
  const std::filesystem::path path = scratch_folder() / "model.hexrun";
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "w"), std::fclose);
  ContainerWriter container(fileno(file.get()));
  std::string manifest;
  Draft others;
  for (const auto& [part, contents] : parts_of(input)) {
    if (part == kModel) {
      manifest = contents;
    } else if (part == kWeights) {
      container.add_section(contents);
    } else {
      others.text(part, contents);
    }
  }
  container.finish(Draft(manifest));
  try_model(others.text(kModel, read_file(path)).bytes());
}

}  // namespace hexrun::fuzz
