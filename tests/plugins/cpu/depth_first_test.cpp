// Depth-first tiling, on plans of vertical sums whose result is known.
#include "cpu/plan/depth_first.hpp"

#include "cpu/runtime/image.hpp"
#include "plugins/cpu/fixtures.hpp"

namespace hexrun::cpu {
namespace {

constexpr int64_t kRowsInImage = 96;
constexpr int64_t kRowElements = 32;

/// Each int16 output is the sum of the three inputs above, at and below it.
class VerticalSum : public RowWork {
 public:
  VerticalSum(const View& input, const View& output) : input_(input), output_(output) {}

  void run(const Frame& frame) const override { run_rows(frame, 0, {0, kRowsInImage}, 0); }
  Range input_rows(Range rows) const override { return {rows.begin - 1, rows.end + 1}; }
  int64_t weight_bytes() const override { return weights; }

  void run_rows(const Frame& frame, int64_t /*image*/, Range rows,
                size_t /*thread*/) const override {
    rows_made += rows.size();
    for (int64_t i = rows.begin * kRowElements; i < rows.end * kRowElements; ++i) {
      int sum = 0;
      for (const int64_t source : {i - kRowElements, i, i + kRowElements}) {
        sum += source >= 0 && source < input_.size() ? frame.data<int16_t>(input_)[source] : 0;
      }
      frame.data<int16_t>(output_)[i] = static_cast<int16_t>(sum);
    }
  }

  int64_t weights = 0;
  mutable int64_t rows_made = 0;

 private:
  View input_;
  View output_;
};

/// Three sums in a row: buffer 0 is the input, 1 and 2 are temporaries, and 3 is the output.
class DepthFirst : public ::testing::Test {
 protected:
  static constexpr int64_t kTensorBytes = kRowsInImage * kRowElements * sizeof(int16_t);

  DepthFirst() {
    plan_.buffers = {{Buffer::kInput, 0, HXR_I16},
                     {Buffer::kArena, 0, HXR_I16, kTensorBytes},
                     {Buffer::kArena, 0, HXR_I16, kTensorBytes},
                     {Buffer::kOutput, 0, HXR_I16}};
    const auto image = [](size_t buffer) {
      return View::dense(buffer, Shape{1, 4, kRowsInImage, kRowElements / 4}, channels_last(4));
    };
    for (size_t i = 0; i < 3; ++i) {
      const auto work = std::make_shared<VerticalSum>(image(i), image(i + 1));
      sums_.push_back(work);
      plan_.steps.push_back({"sum",
                             {},
                             [work](const Frame& frame) { work->run(frame); },
                             {i, i + 1},
                             work,
                             {image(i), image(i + 1)}});
    }
  }

  /// Tiles the plan, and returns its steps' names.
  std::string tile(int64_t l2_bytes) {
    tile_depth_first(plan_, {plain_kernels(), l2_bytes, true, false, 1});
    std::vector<std::string_view> names;
    for (const Step& step : plan_.steps) {
      names.emplace_back(step.kernel);
    }
    return join(names);
  }

  /// Row y of the input is y. Away from the edges, three sums make that 27 y.
  void expect_right_result() {
    std::vector<TypedArray> memory;
    std::vector<Pointer> addresses;
    for (const Buffer& buffer : plan_.buffers) {
      const int64_t bytes = buffer.kind == Buffer::kArena ? buffer.bytes : kTensorBytes;
      addresses.push_back(
          memory.emplace_back(buffer.dtype, bytes / size_of(buffer.dtype)).pointer());
    }
    for (int64_t i = 0; i < memory[0].size(); ++i) {
      memory[0].pointer().as<int16_t>()[i] = static_cast<int16_t>(i / kRowElements);
    }
    for (const Step& step : plan_.steps) {
      step.work(Frame(addresses, {}));
    }
    const std::vector<double> output = memory[3].values();
    for (int64_t i = 3 * kRowElements; i < (kRowsInImage - 3) * kRowElements; ++i) {
      ASSERT_EQ(output[i], 27 * (i / kRowElements)) << "in row " << i / kRowElements;
    }
  }

  Plan plan_;
  std::vector<std::shared_ptr<VerticalSum>> sums_;
};

TEST_F(DepthFirst, OneThreadMakesEachRowOnceInLineBuffersThatFitTheCache) {
  const SerialHost host(1);
  ASSERT_EQ(tile(1500), "bands");
  EXPECT_THAT(plan_.steps[0].buffers, ::testing::ElementsAre(0, 3, 4));
  EXPECT_LE(plan_.buffers[4].bytes, 1500);
  expect_right_result();
  for (const auto& sum : sums_) {
    EXPECT_EQ(sum->rows_made, kRowsInImage);
  }
}

TEST_F(DepthFirst, TwoThreadsBothMakeTheHaloWhereTheyMeet) {
  const SerialHost host(2);
  ASSERT_EQ(tile(1500), "bands");
  expect_right_result();
  EXPECT_EQ(sums_[0]->rows_made, kRowsInImage + 4);
  EXPECT_EQ(sums_[1]->rows_made, kRowsInImage + 2);
  EXPECT_EQ(sums_[2]->rows_made, kRowsInImage);
}

TEST_F(DepthFirst, TensorsOfUpToFourCachesStayWhole) {
  const SerialHost host(1);
  EXPECT_EQ(tile(kTensorBytes / 4), "sum, sum, sum");
}

TEST_F(DepthFirst, TooManyThreadsWouldRecomputeTooMuch) {
  const SerialHost host(16);
  EXPECT_EQ(tile(1500), "sum, sum, sum");
}

TEST_F(DepthFirst, ATensorThatALaterStepReadsEndsTheChain) {
  const SerialHost host(1);
  plan_.steps.push_back({"reader", {}, [](const Frame&) {}, {2}});
  EXPECT_EQ(tile(1500), "bands, sum, reader");
  expect_right_result();
}

TEST_F(DepthFirst, WeightsOfOverHalfTheCacheStayOutOfTheChain) {
  const SerialHost host(1);
  sums_[0]->weights = 751;
  EXPECT_EQ(tile(1500), "sum, bands");
  expect_right_result();
}

}  // namespace
}  // namespace hexrun::cpu
