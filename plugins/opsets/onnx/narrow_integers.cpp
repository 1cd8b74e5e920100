// `unpack_integers`, a helper that the reader adds after a constant of 4-bit or 2-bit integers. It
// has a kernel, so a large constant stays packed in its file until a backend asks for it.
#include <cstring>

#include "common/pacer.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

sdk::Types infer_unpacked(Node node, sdk::Inputs inputs) {
  const int64_t bits = node.integer("bits");
  const Shape shape = node.ints("shape", {});
  require((bits == 2 || bits == 4) && all_known(shape) && inputs[0].dtype == HXR_U8 &&
              inputs[0].size() == (count_elements(shape) * bits + 7) / 8,
          "cannot unpack ", inputs[0], " to integers of ", bits, " bits with the shape ", shape);
  return {{node.flag("signed") ? HXR_I8 : HXR_U8, shape}};
}

/// The first element is in a byte's lowest bits.
template <int Bits>
void unpack_bytes(bool is_signed, sdk::Call call) {
  constexpr int kPerByte = 8 / Bits;
  const int sign = is_signed ? 1 << (Bits - 1) : 0;
  std::array<std::array<uint8_t, kPerByte>, 256> elements_of{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int i = 0; i < kPerByte; ++i) {
      elements_of[byte][i] = (((byte >> (i * Bits)) % (1 << Bits)) ^ sign) - sign;
    }
  }
  const uint8_t* bytes = call.input(0).elements<const uint8_t>().data();
  auto* out = static_cast<uint8_t*>(call.output().data);
  const int64_t whole = call.output().size() / kPerByte;
  base::Pacer().for_each_stretch(whole, [&elements_of, bytes, out](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      std::memcpy(out + i * kPerByte, elements_of[bytes[i]].data(), kPerByte);
    }
  });
  if (const int64_t rest = call.output().size() % kPerByte; rest > 0) {
    std::copy_n(elements_of[bytes[whole]].begin(), rest, out + whole * kPerByte);
  }
}

void run_unpack(Node node, sdk::Call call) {
  (node.integer("bits") == 4 ? unpack_bytes<4> : unpack_bytes<2>)(node.flag("signed"), call);
}

}  // namespace

Ops narrow_integer_ops() {
  return {{.name = "unpack_integers",
           .attributes = "bits shape signed",
           .infer = infer_unpacked,
           .run = run_unpack}};
}

}  // namespace hexrun::onnx
