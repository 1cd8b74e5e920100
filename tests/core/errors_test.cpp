#include <gmock/gmock.h>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

Model table_lookup() {
  return TestModel()
      .input("index", Shape{1}, HXR_I64)
      .floats("table", {2}, {5, 6})
      .node("Gather", {"table", "index"}, "row")
      .output("row")
      .load();
}

TEST(ErrorFields, OfAKernelNameItsDeviceNodeAndReason) {
  for (const SessionOptions& options :
       {SessionOptions{.devices = "ref"}, SessionOptions{.devices = "cpu"}}) {
    const Session session(table_lookup(), options);
    const int64_t index = 2;
    const Error error = error_from([&] { session.run({{HXR_I64, Shape{1}, &index}}); });
    const ErrorFields fields = error.fields();
    EXPECT_THAT(error.what(), StartsWith(text("device '", fields.device, "': node 'row': ")));
    EXPECT_EQ(fields.node, "row");
    EXPECT_EQ(fields.op, "Gather");
    EXPECT_THAT(fields.reason, StartsWith("the index 2 is out of range"));
    EXPECT_THAT(fields.reason, Not(HasSubstr("(input")));
  }
}

TEST(ErrorFields, OfAWrongInputNameIt) {
  const float number = 0;
  const ErrorFields fields = error_from([&] {
                               Session(table_lookup()).run({{HXR_F32, Shape{1}, &number}});
                             }).fields();
  EXPECT_EQ(fields.input, "index");
  EXPECT_EQ(fields.reason, "the tensor has the type f32, but the model needs i64");
  EXPECT_EQ(fields.node, "");
}

TEST(ErrorFields, OfAnUnsupportedOperatorNameItsNode) {
  const Model model = TestModel().input("x", Shape{1}).node("Novel", {"x"}, "y").output("y").load();
  const ErrorFields fields = error_from([&] { const Session session(model); }).fields();
  EXPECT_EQ(fields.node, "y");
  EXPECT_EQ(fields.op, "Novel");
}

TEST(ErrorFields, HaveALimitInTheReason) {
  const Model model = TestModel().input("x", Shape{-1}).node("Neg", {"x"}, "y").output("y").load();
  const Session session(model, {.memory_limit = 1000});
  const Floats values(1000);
  const Error error = error_from([&] { session.run({{HXR_F32, Shape{1000}, values.data()}}); });
  EXPECT_THAT(error.fields().reason, HasSubstr("(the memory limit is 1000 bytes)"));
}

TEST(ErrorFields, ReachCAsNullWhereTheyDoNotApply) {
  hxr_model* model = nullptr;
  const Runtime runtime;
  ASSERT_EQ(hxr_model_load(runtime.get(), "/no/such.onnx", nullptr, &model), HXR_ERROR_INVALID);
  const hxr_error& failure = *hxr_last_failure();
  EXPECT_EQ(failure.status, HXR_ERROR_INVALID);
  EXPECT_STREQ(failure.message, hxr_last_error());
  EXPECT_STREQ(failure.file, "/no/such.onnx");
  EXPECT_STREQ(failure.reason, "No such file or directory");
  EXPECT_EQ(failure.node, nullptr);
}

}  // namespace
}  // namespace hexrun::testing
