// `dft` and `fft`, by a mixed-radix FFT. `kernels.hpp` has the algorithm.
#include <numbers>

#include "common/table.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/fourier/kernels.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

/// Returns the prime factors, in order, with each two 2s as a 4.
Shape radices_of(int64_t length) {
  Shape radices;
  for (; length % 4 == 0 && length > 0; length /= 4) {
    radices.push_back(4);
  }
  for (int64_t factor = 2; length > 1; factor = factor * factor > length ? length : factor + 1) {
    for (; length % factor == 0; length /= factor) {
      radices.push_back(factor);
    }
  }
  return radices;
}

class FourierTransform {
 public:
  /// The views are dense: [..., length, 1 or 2] and [..., bins, 2].
  FourierTransform(Planner& planner, const View& input, const View& output, bool is_inverse)
      : kernels_(planner.kernels()),
        input_(input),
        output_(output),
        is_inverse_(is_inverse),
        length_(Dims(input.shape).last(2)[0]),
        lines_(input.size() / length_ / input.shape.back()),
        width_(lines_ > 1 ? kernels_.lanes : 1),
        radices_(radices_of(length_)) {
    planner.reserve_scratch(4 * length_ * width_ * int64_t{sizeof(float)});
  }

  /// The first run lists the roots, so that a deadline can end that.
  void operator()(const Frame& frame) {
    if (roots_.empty()) {
      const double step = (is_inverse_ ? 2 : -2) * std::numbers::pi / static_cast<double>(length_);
      roots_ = base::tabulate(length_, [&](int64_t k) {
        return std::complex<float>(std::polar(1.0, step * static_cast<double>(k)));
      });
    }
    const int64_t per_task = kTaskElements / 4 / length_ / width_;
    parallel_for_ranges(divide_up(lines_, width_), per_task, [&](Range groups, size_t thread) {
      for (int64_t group = groups.begin; group < groups.end; ++group) {
        transform(frame, {group * width_, std::min((group + 1) * width_, lines_)},
                  reinterpret_cast<float*>(frame.scratch(thread)));
      }
    });
  }

 private:
  void transform(const Frame& frame, Range lines, float* scratch) const {
    const int64_t parts = input_.shape.back();
    const int64_t numbers = length_ * parts;
    const int64_t results = output_.size() / lines_;
    float* current = scratch;
    float* other = scratch + 2 * length_ * width_;
    if (parts == 1 || lines.size() < width_) {
      std::fill(current, other, 0);
    }
    copy_matrix(kernels_, sizeof(float), {numbers, lines.size()},
                {frame.data<float>(input_) + lines.begin * numbers, 1, numbers},
                {current, 2 / parts * width_, 1});
    const auto pass = width_ > 1 ? kernels_.fourier->pass_of_lanes : kernels_.fourier->pass_of_one;
    int64_t done = 1;
    for (const int64_t radix : radices_) {
      pass({radix, done, roots_, current, other});
      std::swap(current, other);
      done *= radix;
    }
    copy_matrix(kernels_, sizeof(float), {lines.size(), results}, {current, 1, width_},
                {frame.data<float>(output_) + lines.begin * results, results, 1});
  }

  const Kernels& kernels_;
  View input_;
  View output_;
  bool is_inverse_;
  int64_t length_;
  int64_t lines_;
  int64_t width_;  ///< The lines that are transformed together.
  Shape radices_;
  base::Table<std::complex<float>> roots_;
};

Operation compile_fourier(Compiler& compiler, Node node) {
  const base::Fourier op(node);
  compiler.keep(op.x());
  return [op](Planner& planner) {
    const View input = planner.dense(op.x());
    const View output = planner.produce_dense(op.output());
    planner.add_step("fft", {input, output},
                     FourierTransform(planner, input, output, op.inverse()));
  };
}

/// A pass takes time in proportion to its radix. The lowering is then a matmul, if that is faster.
void check_dft(Node node) {
  constexpr int64_t kLargestRadix = 32;
  const int64_t length = base::Fourier(node).x().shape().last(2)[0];
  const Shape radices = radices_of(length);
  supported_if(radices.empty() || radices.back() <= kLargestRadix, "the length ", length,
               " has a large prime factor");
}

}  // namespace

OperatorRows fourier_operators() {
  return {{OpKind::kDft, compile_fourier, check_dft}, {OpKind::kFft, compile_fourier}};
}

}  // namespace hexrun::cpu
