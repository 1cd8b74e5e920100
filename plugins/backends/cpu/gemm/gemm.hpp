// The blocked GEMM, which computes both matmuls and dense convolutions.
//
// Both are described as convolutions. Each output pixel is a row of C, and its window is that row
// of A, so M is the number of pixels, N the output channels, and K the taps times the input
// channels. A matrix is an image of one row, with a 1x1 window. `blocking.hpp` has the loop nest.
#pragma once

#include "cpu/gemm/blocking.hpp"
#include "cpu/gemm/epilogue.hpp"
#include "cpu/gemm/indirection.hpp"
#include "cpu/gemm/packing.hpp"
#include "cpu/quantization/parameters.hpp"

namespace hexrun::cpu {

struct GemmProblem {
  /// The operands whose offsets `groups` gives.
  enum Operand : uint8_t { kInput, kWeights, kBias, kOutput, kResidual, kNumOperands };
  using Groups = sdk::LoopNest<kNumOperands>;

  /// The name of the step in the profile.
  const char* profile_name() const;

  /// The output stage for the columns from `first`.
  OutputStage output_stage(const Frame& frame, int64_t first) const;

  /// What the GEMM reads besides its input and its residual.
  std::vector<View> other_operands() const;

  /// The first group's images, of the kernel's input type. Their channels are contiguous and a
  /// multiple of KR. The epilogue's views are the first group's too.
  View input;
  Epilogue epilogue;
  Window2d window;

  /// GEMMs of one size that differ only in where their operands are: a convolution's groups, or a
  /// matmul's batch.
  Groups groups{{}, {}};

  const GemmKernel* kernel = nullptr;

  /// B is packed either at load, or by an earlier step of the run.
  const PackedWeights* constant_weights = nullptr;
  std::optional<View> computed_weights;

  std::optional<QuantizationParameters> input_quantization;  ///< An integer kernel needs this.
};

class BlockedGemm : public RowWork {
 public:
  /// A run of pixels within which the input, the output and the residual each have one stride.
  struct PixelRun {
    int64_t length;
    int64_t input_stride;
    int64_t output_stride;
    int64_t residual_stride;
  };

  BlockedGemm(Planner& planner, const GemmProblem& problem);

  void run(const Frame& frame) const override;
  void run_rows(const Frame& frame, int64_t image, Range rows, size_t thread) const override;
  Range input_rows(Range rows) const override { return problem_.window.input_rows(rows); }
  int64_t weight_bytes() const override;

  /// Computes a part of the first group on the calling thread. The pixels are counted in row-major
  /// order, and the columns start a panel.
  void run_pixels(const Frame& frame, Range pixels, Range columns, std::byte* scratch) const;
  int64_t scratch_bytes() const;

  /// Points `args` to its `m` rows of A from that pixel. They must lie within one run.
  void point_to_rows(ConstPointer input, Pixel first, std::byte* scratch, GemmArgs& args) const;

  Pixel pixel_at(int64_t index) const;

  const GemmProblem& problem() const { return problem_; }
  const GemmShape& shape() const { return shape_; }
  const TileEpilogue& epilogue() const { return epilogue_; }
  const PixelRun& pixel_run() const { return run_; }

 private:
  using Offsets = GemmProblem::Groups::Offsets;

  static PixelRun longest_run(const GemmProblem& problem);

  const View& output() const { return problem_.epilogue.output; }
  int64_t indirection_bytes() const;
  ConstPointer weights_of(const Frame& frame, const Offsets& group, Range columns) const;
  Prefetch prefetch_next_rows(const GemmArgs& args, ConstRows residual) const;
  void run_task(const Frame& frame, const GemmTask& task, const GemmTask& next,
                std::byte* scratch) const;

  GemmProblem problem_;
  const GemmKernel& kernel_;
  TileEpilogue epilogue_;
  GemmShape shape_;
  GemmBlocking blocking_;
  PixelRun run_;
  std::optional<IndirectionBuilder> indirection_;  ///< A 1x1 window at stride 1 needs none.
};

}  // namespace hexrun::cpu
