// A blob has these sections for each node in turn: its `Entry`, its panels, its bias, its scales
// and its sums, and then Winograd's matrices and the two lists of channel shares.
#include "cpu/device/blob.hpp"

#include "cpu/gemm/balance.hpp"
#include "cpu/winograd/weights.hpp"
#include "hexrun/base/operators.hpp"

namespace hexrun::cpu {
namespace {

constexpr int32_t kNoRow = -1;

struct Entry {
  uint32_t node;  ///< Its place in the partition.
  int32_t gemm;   ///< The kernels' rows in their tables. No row stands for `Kernels::dots`.
  int32_t winograd;
  int32_t largest;  ///< These two are `ByteWeightBounds`.
  int32_t pairs_fit;
};

/// The sizes of what is packed for a node. Its weights are constant.
struct Sizes {
  Sizes(sdk::Node node, const GemmKernel& gemm)
      : source(base::Conv::matches(node)
                   ? filter_source(base::Conv(node).weights().shape(), base::Conv(node).groups())
                   : matrix_source(base::MatMul(node).b().shape())),
        tap_k(round_up(source.layout.k, gemm.kr)),
        k(packed_k(gemm, source.layout)),
        n(packed_n(gemm, source.layout.n)),
        element(size_of(gemm.weight_type)) {}

  size_t panel_bytes() const { return source.groups * k * n * element; }

  size_t winograd_bytes(const WinogradKernel* winograd) const {
    return winograd != nullptr ? winograd->matrices() * tap_k * n * element : 0;
  }

  WeightSource source;
  int64_t tap_k;
  int64_t k;
  int64_t n;
  size_t element;
};

/// Where the panels hold the node's own weights: the whole panels, and then the last, narrower one.
/// Each is [group][panel][tap][k / KR][column][KR].
std::vector<sdk::Excerpt> excerpts_of(sdk::Value weights, const GemmKernel& gemm,
                                      const Sizes& sizes) {
  const MatrixLayout& layout = sizes.source.layout;
  std::vector<sdk::Excerpt> excerpts;
  const auto add = [&](int64_t first, int64_t panels, int64_t columns) {
    const int64_t width = packed_n(gemm, columns);
    excerpts.push_back(
        {weights,
         {sizes.source.groups, panels, layout.taps(), layout.k / gemm.kr, columns, gemm.kr},
         first * layout.n_stride,
         {sizes.source.group_stride, panels > 1 ? gemm.nr * layout.n_stride : 0, 1,
          gemm.kr * layout.k_stride, layout.n_stride, layout.k_stride},
         first * sizes.k,
         {sizes.k * sizes.n, width * sizes.k, layout.k * width, width * gemm.kr, gemm.kr, 1}});
  };
  if (weights.dtype() == gemm.weight_type && layout.k % gemm.kr == 0) {
    const int64_t rest = layout.n % gemm.nr;
    if (layout.n >= gemm.nr) {
      add(0, layout.n / gemm.nr, gemm.nr);
    }
    if (rest > 0) {
      add(layout.n - rest, 1, rest);
    }
  }
  return excerpts;
}

template <class Row>
int32_t number_of(const Row* row, std::span<const Row> rows) {
  const auto found = std::ranges::find_if(rows, [&](const Row& one) { return &one == row; });
  return found != rows.end() ? static_cast<int32_t>(found - rows.begin()) : kNoRow;
}

template <class Row>
const Row* row_at(int32_t number, std::span<const Row> rows) {
  supported_if(number >= kNoRow && number < std::ssize(rows), "it has an unknown kernel");
  return number != kNoRow ? &rows[number] : nullptr;
}

/// The host keeps the section as long as the program.
std::shared_ptr<void> borrow(std::span<const std::byte> section) {
  return {std::shared_ptr<void>(), const_cast<std::byte*>(section.data())};
}

template <class T>
std::vector<T> copy_of(std::span<const T> section) {
  return {section.begin(), section.end()};
}

}  // namespace

Archive read_blob(const Kernels& kernels, const sdk::Graph& graph, sdk::BlobReader blob) {
  Archive archive;
  while (!blob.has_ended()) {
    const Entry entry = blob.next<Entry>(1)[0];
    supported_if(entry.node < graph.nodes.size() && base::Linear::matches(graph.nodes[entry.node]),
                 "it is for other nodes");
    const sdk::Node node = graph.nodes[entry.node];
    const GemmKernel* row = row_at(entry.gemm, kernels.gemm->rows);
    const GemmKernel& gemm = row != nullptr ? *row : *kernels.dots;
    const Sizes sizes(node, gemm);
    const size_t columns = sizes.source.groups * sizes.n;
    PackedWeights packed{
        .kernel = &gemm,
        .storage = borrow(blob.next<std::byte>(sizes.panel_bytes())),
        .bias = copy_of(blob.next<float>(columns)),
        .scales = copy_of(blob.next<float>(gemm.is_integer() ? columns : 0)),
        .sums = copy_of(blob.next<int32_t>(gemm.weight_type == HXR_I8 ? columns : 0)),
        .bounds = {entry.largest, entry.pairs_fit != 0},
        .balance = &gemm == &kernels.gemm->f32() ? std::make_shared<LazyBalance>() : nullptr};
    WinogradWeights winograd;
    winograd.kernel = row_at(entry.winograd, kernels.winograd->rows);
    winograd.transformed = borrow(blob.next<std::byte>(sizes.winograd_bytes(winograd.kernel)));
    winograd.shares = {copy_of(blob.next<float>()), copy_of(blob.next<float>())};
    archive[node.get()] = {std::make_shared<PackedWeights>(std::move(packed)),
                           std::make_shared<WinogradWeights>(std::move(winograd))};
  }
  return archive;
}

void write_blob(const Archive& archive, const Kernels& kernels, const sdk::Graph& graph,
                sdk::BlobWriter writer) {
  for (uint32_t place = 0; place < graph.nodes.size(); ++place) {
    const sdk::Node node = graph.nodes[place];
    if (!archive.contains(node.get())) {
      continue;
    }
    const ArchivedWeights& weights = archive.at(node.get());
    const PackedWeights& packed = *weights.packed;
    const WinogradWeights winograd = weights.winograd ? *weights.winograd : WinogradWeights();
    const Sizes sizes(node, *packed.kernel);
    const auto bytes = [](const std::shared_ptr<void>& memory, size_t size) {
      return std::span(static_cast<const std::byte*>(memory.get()), size);
    };
    writer.add(std::array{Entry{place, number_of(packed.kernel, kernels.gemm->rows),
                                number_of(winograd.kernel, kernels.winograd->rows),
                                packed.bounds.largest, packed.bounds.pairs_fit ? 1 : 0}});
    writer.add(bytes(packed.storage, sizes.panel_bytes()),
               excerpts_of(base::Linear(node).weights(), *packed.kernel, sizes));
    writer.add(packed.bias);
    writer.add(packed.scales);
    writer.add(packed.sums);
    writer.add(bytes(winograd.transformed, sizes.winograd_bytes(winograd.kernel)));
    writer.add(winograd.shares.main);
    writer.add(winograd.shares.of_dead_outputs);
  }
}

}  // namespace hexrun::cpu
