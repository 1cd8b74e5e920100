#include <gmock/gmock.h>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TestModel add_one() {
  return TestModel()
      .input("x", Shape{-1, 2})
      .floats("one", {}, {1})
      .node("Add", {"x", "one"}, "y")
      .output("y");
}

const Floats kValues{1, 2};
const Shape kRow{1, 2};

TEST(CApi, ObjectsAndTheModelsBytesMayGoInAnyOrder) {
  hxr_runtime* runtime = nullptr;
  hxr_model* model = nullptr;
  hxr_session* session = nullptr;
  hxr_result* result = nullptr;
  ASSERT_EQ(hxr_runtime_create(nullptr, &runtime), HXR_OK);
  std::string bytes = add_one().bytes();
  ASSERT_EQ(hxr_model_load_memory(runtime, bytes.data(), bytes.size(), nullptr, nullptr, &model),
            HXR_OK);
  std::ranges::fill(bytes, 0);
  hxr_runtime_release(runtime);
  EXPECT_STREQ(hxr_model_input(model, 0)->name, "x");
  EXPECT_EQ(hxr_model_input(model, 0)->tensor->dims[0], HXR_UNKNOWN);
  EXPECT_EQ(hxr_model_input(model, 1), nullptr);
  ASSERT_EQ(hxr_session_create(model, nullptr, &session), HXR_OK);
  hxr_model_release(model);

  const TensorView x(HXR_F32, kRow, kValues.data());
  const hxr_tensor* inputs = &x;
  ASSERT_EQ(hxr_session_run(session, &inputs, 1, nullptr, &result), HXR_OK);
  hxr_session_release(session);
  EXPECT_STREQ(hxr_result_output(result, 0)->name, "y");
  EXPECT_THAT(TensorView(*hxr_result_output(result, 0)->tensor).to_vector<float>(),
              ElementsAre(2, 3));
  hxr_result_release(result);
}

TEST(CApi, NullArgumentsAreErrors) {
  hxr_model* model = nullptr;
  hxr_result* result = nullptr;
  EXPECT_EQ(hxr_runtime_create(nullptr, nullptr), HXR_ERROR_USAGE);
  EXPECT_EQ(hxr_model_load(Runtime().get(), nullptr, nullptr, &model), HXR_ERROR_USAGE);
  EXPECT_THAT(hxr_last_error(), HasSubstr("'path'"));
  EXPECT_EQ(hxr_session_run(nullptr, nullptr, 0, nullptr, &result), HXR_ERROR_USAGE);
  hxr_session_release(nullptr);
}

TEST(Session, NamesAWrongInputAndWorksAfterwards) {
  const Session session(add_one().load());
  const auto message = [&](const std::vector<TensorView>& inputs) {
    const Error error = error_from([&] { session.run(inputs); });
    EXPECT_EQ(error.status(), HXR_ERROR_INVALID);
    return std::string(error.what());
  };
  EXPECT_THAT(message({}), HasSubstr("has 1 inputs, but 0 were given"));
  EXPECT_THAT(message({{HXR_I32, kRow, kValues.data()}}),
              HasSubstr("input 'x': the tensor has the type i32"));
  EXPECT_THAT(message({{HXR_F32, Shape{2, 1}, kValues.data()}}),
              HasSubstr("[2,1], but the model needs [?,2]"));
  EXPECT_THAT(message({{HXR_F32, Shape{-1, 2}, kValues.data()}}), HasSubstr("negative"));
  EXPECT_THAT(message({{HXR_F32, kRow}}), HasSubstr("no elements"));
  EXPECT_THAT(values_of(session.run({{HXR_F32, kRow, kValues.data()}})), ElementsAre(2, 3));
}

TEST(Session, SurvivesAKernelThatFails) {
  const Session session(TestModel()
                            .input("index", Shape{1}, HXR_I64)
                            .floats("table", {2}, {5, 6})
                            .node("Gather", {"table", "index"}, "row")
                            .node("Neg", {"row"}, "y")
                            .output("y")
                            .load());
  const auto look_up = [&](int64_t index) {
    return values_of(session.run({{HXR_I64, Shape{1}, &index}}));
  };
  EXPECT_THAT(error_from([&] { look_up(2); }).what(),
              HasSubstr("node 'row': the index 2 is out of range"));
  EXPECT_THAT(look_up(-1), ElementsAre(-6));
}

TEST(Session, SurvivesAFedStepOrTargetThatCannotWork) {
  const Session session(TestModel()
                            .input("step", Shape{1}, HXR_I64)
                            .input("target", Shape{1}, HXR_I64)
                            .floats("table", {4}, {5, 6, 7, 8})
                            .ints("zero", {0})
                            .ints("end", {4})
                            .node("Slice", {"table", "zero", "end", "zero", "step"}, "some")
                            .node("Reshape", {"some", "target"}, "y")
                            .output("y")
                            .load());
  const auto take = [&](int64_t step, int64_t target) {
    return values_of(session.run({{HXR_I64, Shape{1}, &step}, {HXR_I64, Shape{1}, &target}}));
  };
  EXPECT_THAT(error_from([&] { take(0, 2); }).what(), HasSubstr("'some' (Slice): the step is 0"));
  EXPECT_THAT(error_from([&] { take(2, 3); }).what(), HasSubstr("'y' (Reshape): cannot reshape"));
  EXPECT_THAT(take(2, 2), ElementsAre(5, 7));
}

TEST(Session, AnOutputThatIsAnInputIsACopy) {
  const Session session(
      TestModel().input("x", kRow).node("Identity", {"x"}, "y").output("y").output("y").load());
  Floats values = kValues;
  const Result result = session.run({{HXR_F32, kRow, values.data()}});
  values[0] = 9;
  EXPECT_THAT(values_of(result, 0), ElementsAre(1, 2));
  EXPECT_THAT(values_of(result, 1), ElementsAre(1, 2));
}

TEST(Session, StopsBetweenKernelsWhenCancelled) {
  const Session session(add_one().node("Sub", {"x", "y"}, "z").output("z").load());
  const std::vector<TensorView> inputs{{HXR_F32, kRow, kValues.data()}};
  int polls = 0;
  EXPECT_EQ(error_from([&] {
              session.run(inputs, {.cancelled = [&] { return ++polls == 3; }});
            }).status(),
            HXR_ERROR_CANCELLED);
  EXPECT_THAT(values_of(session.run_async(inputs).get(), 1), ElementsAre(-1, -1));
}

TEST(Session, RefusesALoweringThatDoesNotEnd) {
  const Model model = TestModel()
                          .input("x", kRow)
                          .node("probes.Endless", {"x"}, "y")
                          .output("y")
                          .load(runtime_with({"probes"}));
  EXPECT_THAT(error_from([&] { const Session session(model); }).what(),
              HasSubstr("more than 32 deep"));
}

}  // namespace
}  // namespace hexrun::testing
