// One session, run again and again on Paddle's ragged tensors and fed shapes.
#include <gmock/gmock.h>

#include <protozero/pbf_writer.hpp>

#include "support/test_model.hpp"

namespace hexrun::testing {
namespace {

using protozero::pbf_writer;
using ::testing::ElementsAre;

/// A ProgramDesc of one operator, whose inputs X (f32[?,?]) and `second` are both fed.
Session session_of(const std::string& type, const std::string& second, int type_code,
                   const Shape& dims) {
  std::string bytes;
  {
    pbf_writer program(bytes);
    pbf_writer block(program, 1);
    block.add_int32(1, 0);
    block.add_int32(2, -1);
    const auto declare = [&](const std::string& name, int code, const Shape& shape) {
      pbf_writer variable(block, 3);
      variable.add_string(1, name);
      pbf_writer kind(variable, 2);
      kind.add_enum(1, 7);
      pbf_writer ragged(kind, 3);
      pbf_writer tensor(ragged, 1);
      tensor.add_enum(1, code);
      tensor.add_packed_int64(2, shape.begin(), shape.end());
    };
    using Slots = std::map<std::string, std::string>;
    const auto add = [&](const std::string& op, const Slots& inputs, const Slots& outputs) {
      pbf_writer message(block, 4);
      for (const int field : {1, 2}) {
        for (const auto& [slot, name] : field == 1 ? inputs : outputs) {
          pbf_writer argument(message, field);
          argument.add_string(1, slot);
          argument.add_string(2, name);
        }
      }
      message.add_string(3, op);
    };
    declare("a", 5, {-1, -1});
    declare("b", type_code, dims);
    add("feed", {}, {{"Out", "a"}});
    add("feed", {}, {{"Out", "b"}});
    add(type, {{"X", "a"}, {second, "b"}}, {{"Out", "c"}});
    add("fetch", {{"X", "c"}}, {});
  }
  return Session(Model(Runtime(), std::as_bytes(std::span(bytes))), {.devices = "cpu,ref"});
}

const Floats kValues{1, 2, 3, 4, 5, 6};

TEST(PaddleSession, AnswersEqualShapesWithDifferentOffsets) {
  const Session session = session_of("sequence_expand", "Y", 5, {-1, 1});
  const Shape shape{3, 1};
  const auto run = [&](const Lod& own, const Lod& other) {
    const TensorView rows(HXR_F32, shape, kValues.data());
    return session.run({rows.with_lod(pack_lod(own)), rows.with_lod(pack_lod(other))});
  };
  for (int round = 0; round < 2; ++round) {
    const Result first = run({{0, 1, 3}}, {{0, 1, 3}});
    EXPECT_THAT(values_of(first), ElementsAre(1, 2, 3, 2, 3));
    EXPECT_EQ(unpack_lod(first[0].tensor.packed_lod()), (Lod{{0, 1, 3, 5}}));
    const Result second = run({{0, 2, 3}}, {{0, 2, 3}});
    EXPECT_THAT(values_of(second), ElementsAre(1, 2, 1, 2, 3));
    EXPECT_EQ(unpack_lod(second[0].tensor.packed_lod()), (Lod{{0, 2, 4, 5}}));
    EXPECT_THROW(run({{0, 2, 3}}, {{0, 3}}), Error);
  }
}

TEST(PaddleSession, AnswersDifferentFedShapes) {
  const Session session = session_of("reshape2", "Shape", 2, {2});
  const auto run = [&](const std::vector<int32_t>& target) {
    return session
        .run({{HXR_F32, Shape{1, 6}, kValues.data()}, {HXR_I32, Shape{2}, target.data()}})[0]
        .tensor.copy_shape();
  };
  EXPECT_THAT(run({2, 3}), ElementsAre(2, 3));
  EXPECT_THAT(run({3, -1}), ElementsAre(3, 2));
  EXPECT_THAT(run({2, 3}), ElementsAre(2, 3));
}

}  // namespace
}  // namespace hexrun::testing
