// XDNN's operators are C++ templates, so they are found by their mangled names. A name spells out
// the arguments' types, so a signature that we do not know is a missing symbol and not a corrupt
// call. Two are known: that of 2022, whose integers are `int`, and a later one with `int64_t` and
// more arguments. The context stays opaque, so all work is on the default stream.
#include "xpu/card/card.hpp"

#include <functional>
#include <utility>

#include "xpu/card/runtime.hpp"

namespace hexrun::xpu {
namespace {

constexpr const char* kNamespace = "_ZN5baidu3xpu3api";

struct Symbols {
  std::string_view feature;
  const char* later;
  const char* older;
};

constexpr std::array<Symbols, 6> kSymbols{{
    {feature::kConv,
     "13conv2d_fusionIfsfsEEiPNS1_7ContextEPKT_PKT0_PT1_lllllRKSt6vectorIlSaIlEESH_SH_"
     "SH_lPKfSJ_PfbSJ_PKSB_RKNS1_12Activation_tESJ_SJ_l",
     "13conv2d_fusionIfsfsEEiPNS1_7ContextEPKT_PKT0_PT1_iiiiiRKSt6vectorIiSaIiEESH_SH_"
     "SH_iPKfSJ_PfbSJ_PKSB_RKNS1_12Activation_tESJ_"},
    {feature::kMatMul,
     "9fc_fusionIfsfsEEiPNS1_7ContextEPKT_PKT0_PT1_lllbbPKfSE_PflllffSE_RKNS1_12Activa"
     "tion_tESE_SE_SE_",
     "9fc_fusionIfsfsEEiPNS1_7ContextEPKT_PKT0_PT1_iiibbPKfSE_PfiiiffSE_RKNS1_12Activa"
     "tion_tESE_"},
    {feature::kMaxPool,
     "10max_pool2dIfiEEiPNS1_7ContextEPKT_PS5_PT0_llllRKSt6vectorIlSaIlEESF_SF_bPKfPfbl",
     "10max_pool2dIfEEiPNS1_7ContextEPKT_PS5_PiiiiiRKSt6vectorIiSaIiEESE_SE_bPKfPf"},
    {feature::kAveragePool,
     "10avg_pool2dIfEEiPNS1_7ContextEPKT_PS5_llllRKSt6vectorIlSaIlEESD_SD_bbPKfPf",
     "10avg_pool2dIfEEiPNS1_7ContextEPKT_PS5_iiiiRKSt6vectorIiSaIiEESD_SD_bbPKfPf"},
    {feature::kSoftmax, "7softmaxIfEEiPNS1_7ContextEPKT_PS5_RKSt6vectorIlSaIlEEl",
     "7softmaxIfEEiPNS1_7ContextEPKT_PS5_RKSt6vectorIiSaIiEEi"},
    {feature::kAdd, "13broadcast_addIfEEiPNS1_7ContextEPKT_S7_PS5_RKSt6vectorIlSaIlEESD_",
     "13broadcast_addIfEEiPNS1_7ContextEPKT_S7_PS5_RKSt6vectorIiSaIiEESD_"},
}};

// Each argument becomes what a signature with integers of type I takes.
template <class I, class T>
T adapt(T argument) {
  return argument;
}

template <class I>
I adapt(int64_t number) {
  if (!std::in_range<I>(number)) {
    fail(HXR_ERROR_DEVICE, "the size ", number, " is too large for this release of libxpuapi");
  }
  return static_cast<I>(number);
}

template <class I>
std::vector<I> adapt(const Shape& numbers) {
  std::vector<I> list;
  for (const int64_t number : numbers) {
    list.push_back(adapt<I>(number));
  }
  return list;
}

/// Lists and activations are passed by reference.
template <class T>
using Passed = std::conditional_t<std::is_class_v<T>, const T&, T>;

template <class... Arguments>
int call_as(void* function, const Arguments&... arguments) {
  return reinterpret_cast<int (*)(Passed<Arguments>...)>(function)(arguments...);
}

Shape sizes_of(const ImageWindow& shape) { return {shape.y.size, shape.x.size}; }
Shape strides_of(const ImageWindow& shape) { return {shape.y.stride, shape.x.stride}; }

Shape pads_of(const ImageWindow& shape) {
  return {shape.y.before, shape.y.after, shape.x.before, shape.x.after};
}

/// All of a process's sessions on one card share its default stream.
std::recursive_mutex& mutex_of(int card) {
  static std::mutex guard;
  static std::map<int, std::recursive_mutex> mutexes;
  const std::lock_guard lock(guard);
  return mutexes[card];
}

class Card : public Engine {
 public:
  explicit Card(int index) : index_(index), mutex_(mutex_of(index)) {
    for (const auto& [name, later, older] : kSymbols) {
      if (void* function = find(later)) {
        bound_[name] = {function, true};
      } else if (void* earlier = find(older)) {
        bound_[name] = {earlier, false};
      } else {
        withheld[std::string(name)] = "libxpuapi has no signature of it that Hexrun knows";
      }
    }
    void* create = find("14create_contextEv");
    destroy_ = find("15destroy_contextEPNS1_7ContextE");
    if (create == nullptr || destroy_ == nullptr) {
      fail(HXR_ERROR_DEVICE, "libxpuapi lacks create_context or destroy_context");
    }
    const auto reserved = Card::reserve();
    context_ = reinterpret_cast<void* (*)()>(create)();
    if (context_ == nullptr) {
      fail(HXR_ERROR_DEVICE, "create_context failed");
    }
  }

  ~Card() override {
    when_idle([&] { reinterpret_cast<void (*)(void*)>(destroy_)(context_); });
  }

  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;

  std::unique_lock<std::recursive_mutex> reserve() override {
    std::unique_lock lock(mutex_);
    runtime_.select(index_);
    return lock;
  }

  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    const auto reserved = reserve();
    return {static_cast<std::byte*>(runtime_.allocate(std::max<size_t>(bytes, 1))),
            [this](std::byte* memory) { when_idle([&] { runtime_.release(memory); }); }};
  }

  void upload(void* to, const void* from, size_t bytes) override {
    copy(to, from, bytes, CopyKind::kToDevice);
  }

  void download(void* to, const void* from, size_t bytes) override {
    copy(to, from, bytes, CopyKind::kToHost);
  }

  void wait() override {
    const auto reserved = reserve();
    runtime_.wait();
  }

  void convolve(const ConvShape& shape, const GemmOperands& on) override {
    const ImageWindow& image = shape.window;
    call(feature::kConv, std::tuple(kNone, kNoStride), on.x, on.weights, on.y, image.count,
         image.channels, image.height, image.width, shape.filters, sizes_of(image),
         strides_of(image), pads_of(image), Shape{image.y.dilation, image.x.dilation}, shape.groups,
         on.x_max, on.weights_max, on.y_max, kChannelsFirst, on.bias, on.residual, on.activation,
         kNone);
  }

  void matmul(const GemmShape& shape, const GemmOperands& on) override {
    call(feature::kMatMul, std::tuple(kNone, kNone), on.x, on.weights, on.y, shape.m, shape.n,
         shape.k, /*x_trans=*/false, /*w_trans=*/true, on.x_max, on.weights_max, on.y_max, shape.k,
         shape.k, shape.n, /*alpha=*/1.0F, /*beta=*/0.0F, on.bias, on.activation, kNone);
  }

  void max_pool(const ImageWindow& image, const float* x, float* y) override {
    call(feature::kMaxPool, std::tuple(/*xpu1_pad=*/true, kNoStride), x, y, /*indices=*/kNone,
         image.count, image.channels, image.height, image.width, sizes_of(image), strides_of(image),
         pads_of(image), kChannelsFirst, kNone, kNone);
  }

  void average_pool(const ImageWindow& image, bool count_pads, const float* x, float* y) override {
    call(feature::kAveragePool, std::tuple(), x, y, image.count, image.channels, image.height,
         image.width, sizes_of(image), strides_of(image), pads_of(image), count_pads,
         kChannelsFirst, kNone, kNone);
  }

  void softmax(const DeviceTensor& x, int64_t axis, float* y) override {
    call(feature::kSoftmax, std::tuple(), x.data, y, x.shape, axis);
  }

  void add(const DeviceTensor& a, const DeviceTensor& b, float* sum) override {
    call(feature::kAdd, std::tuple(), a.data, b.data, sum, a.shape, b.shape);
  }

 private:
  static constexpr void* kNone = nullptr;
  static constexpr int64_t kNoStride = -1;
  static constexpr bool kChannelsFirst = true;

  struct Binding {
    void* function;
    bool is_later;
  };

  void* find(const char* name) const {
    return runtime_.find_operator(text(kNamespace, name).c_str());
  }

  /// `appended` is what only the later signature takes.
  template <class Appended, class... Arguments>
  void call(std::string_view name, const Appended& appended, const Arguments&... arguments) {
    static constexpr std::array kMeanings{"an argument is invalid", "the run failed",
                                          "the call has too little workspace",
                                          "the call is not implemented"};
    const auto reserved = reserve();
    const Binding& binding = bound_.at(name);
    const auto later = [&](auto... more) {
      return call_as(binding.function, context_, adapt<int64_t>(arguments)..., more...);
    };
    const int result = binding.is_later
                           ? std::apply(later, appended)
                           : call_as(binding.function, context_, adapt<int>(arguments)...);
    if (result != 0) {
      const bool is_known = result > 0 && result <= std::ssize(kMeanings);
      fail(HXR_ERROR_DEVICE, name, " failed with ", result, ": ",
           is_known ? kMeanings[result - 1] : "an unknown result");
    }
  }

  void copy(void* to, const void* from, size_t bytes, CopyKind kind) {
    const auto reserved = reserve();
    runtime_.wait();
    runtime_.copy(to, from, bytes, kind);
  }

  /// For giving things back, which must be tried even on a card that has failed.
  void when_idle(const std::function<void()>& action) noexcept {
    const std::lock_guard lock(mutex_);
    for (const std::function<void()>& step : {std::function([&] { Card::wait(); }), action}) {
      try {
        step();
      } catch (const Error&) {
        continue;  // A run has reported the fault, or the next one will.
      }
    }
  }

  const Runtime& runtime_ = Runtime::get();
  int index_;
  std::recursive_mutex& mutex_;
  std::map<std::string_view, Binding> bound_;
  void* destroy_ = nullptr;
  void* context_ = nullptr;
};

}  // namespace

std::unique_ptr<Engine> open_card(int index) { return std::make_unique<Card>(index); }

}  // namespace hexrun::xpu
