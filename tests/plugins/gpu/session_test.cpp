// Outputs that stay on a GPU between runs, through the public API.
#include <gmock/gmock.h>

#include <cmath>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Gpu : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (std::string_view(TESTABLE_GPUS).find(GetParam()) == std::string_view::npos) {
      GTEST_SKIP() << "the build has no " << GetParam() << " backend, or runs under an emulator";
    }
  }

  static TestModel squaring() {
    return TestModel().input("x", Shape{-1}).node("Mul", {"x", "x"}, "y").output("y");
  }

  static Session on_gpu(const TestModel& model) {
    return Session(model.load(), {.devices = GetParam()});
  }

  /// Returns 1, 4 and 9 in device memory, from a session that is already gone.
  static Result kept_squares() {
    const Floats x{1, -2, 3};
    return on_gpu(squaring()).run({{HXR_F32, Shape{3}, x.data()}}, {.keep_on_device = true});
  }
};

TEST_P(Gpu, AnOutputStaysOnTheDeviceAndFeedsAnotherSession) {
  const Result squares = kept_squares();
  EXPECT_EQ(squares[0].tensor.data, nullptr);
  EXPECT_THAT(squares[0].tensor.buffer->device, HasSubstr(GetParam()));
  const Result fourths = on_gpu(squaring()).run({squares[0].tensor}, {.keep_on_device = true});
  EXPECT_THAT(read_floats(fourths[0].tensor), ElementsAre(1, 16, 81));
  EXPECT_THAT(read_floats(squares[0].tensor), ElementsAre(1, 4, 9));
}

TEST_P(Gpu, WhatTheHostNeedsIsBroughtToIt) {
  const Result squares = kept_squares();
  EXPECT_THAT(values_of(Session(squaring().load()).run({squares[0].tensor})),
              ElementsAre(1, 16, 81));

  const Session mixed = on_gpu(squaring().node("Sin", {"y"}, "s").output("s").output("x"));
  const Result result = mixed.run({squares[0].tensor}, {.keep_on_device = true});
  EXPECT_THAT(values_of(result, 0), ElementsAre(1, 16, 81));
  EXPECT_FLOAT_EQ(values_of(result, 1)[1], std::sin(16.0F));
  EXPECT_THAT(values_of(result, 2), ElementsAre(1, 4, 9));
}

TEST_P(Gpu, ABufferOfAnotherSizeIsRefused) {
  const Result squares = kept_squares();
  const Shape longer{4};
  TensorView wrong = squares[0].tensor;
  wrong.dims = longer.data();
  EXPECT_THAT(error_from([&] { on_gpu(squaring()).run({wrong}); }).what(),
              HasSubstr("does not hold f32[4]"));
}

INSTANTIATE_TEST_SUITE_P(Apis, Gpu, ::testing::Values("vulkan", "opencl"));

}  // namespace
}  // namespace hexrun::testing
