// The device `dense`: a backend made from a table of kernels. To take another operator, add a class
// and a row. The SDK orders the kernels, plans their memory, and times them for the profile.
#include <array>
#include <cmath>
#include <hexrun/sdk/kernel_table.hpp>
#include <numeric>

namespace {

using namespace hexrun;
using namespace hexrun::sdk;

void require_floats(Node node) {
  supported_if(node.input(0).dtype() == HXR_F32, "it computes on f32, not on ",
               name_of(node.input(0).dtype()));
}

/// A product with a constant matrix, which is transposed once so that each sum reads two rows.
class MatMul {
 public:
  static void supports(Node node) {
    require_floats(node);
    supported_if(node.input(1).is_constant() && node.input(1).rank() == 2,
                 "it multiplies only by a constant matrix");
  }

  explicit MatMul(Node node) : depth_(node.input(1).shape()[0]), width_(node.input(1).shape()[1]) {
    const Constant weights = node.input(1).load();
    const std::span<const float> given = weights.elements<const float>();
    for (int64_t column = 0; column < width_; ++column) {
      for (int64_t row = 0; row < depth_; ++row) {
        packed_.push_back(given[row * width_ + column]);
      }
    }
  }

  void run(Call call) const {
    const float* x = call.input(0).elements<const float>().data();
    const std::span<float> y = call.output().elements<float>();
    parallel_for(width_, [&](int64_t column, size_t /*worker*/) {
      const float* weights = packed_.data() + column * depth_;
      for (int64_t row = 0; row < std::ssize(y) / width_; ++row) {
        y[row * width_ + column] =
            std::transform_reduce(weights, weights + depth_, x + row * depth_, 0.0F);
      }
    });
  }

 private:
  int64_t depth_;
  int64_t width_;
  std::vector<float> packed_;
};

template <float (*Function)(float)>
struct Elementwise {
  static void supports(Node node) { require_floats(node); }

  explicit Elementwise(Node /*node*/) {}

  void run(Call call) const {
    std::ranges::transform(call.input(0).elements<const float>(),
                           call.output().elements<float>().begin(), Function);
  }
};

float relu(float x) { return x < 0 ? 0 : x; }

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

constexpr std::array kTable{
    row_of<MatMul>("matmul"),
    row_of<Elementwise<relu>>("relu"),
    row_of<Elementwise<sigmoid>>("sigmoid"),
};

struct Kernels {
  static DeviceInfo device() { return {"dense", "Dense layers in plain C++"}; }

  static const hxr_kernel* find(std::string_view domain, const hxr_op& op) {
    return find_kernel(kTable, domain, op);
  }
};

constexpr hxr_backend kBackend = BackendAdapter<KernelDevice<Kernels>>::table({"dense"});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(table, [] {
    return PluginContents{.name = "backend-dense", .version = "0.1", .backend = &kBackend};
  });
}
