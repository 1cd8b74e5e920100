// The device `onednn`: a backend on a library of kernels, here oneDNN 2. The SDK decodes, fuses,
// lays out and binds everything, so this file has only the calls to the library.
#include <dnnl.hpp>
#include <hexrun/sdk/layer_backend.hpp>

extern "C" void omp_set_num_threads(int count);  // Debian's oneDNN has its threads from libgomp.

namespace {

using namespace hexrun;
using namespace hexrun::sdk;
using base::ActivationKind;
using base::OpKind;
using dnnl::algorithm;
using dnnl::memory;

constexpr auto kInference = dnnl::prop_kind::forward_inference;

const std::map<OpKind, algorithm> kAlgorithms{
    {OpKind::kAdd, algorithm::binary_add},
    {OpKind::kSub, algorithm::binary_sub},
    {OpKind::kMul, algorithm::binary_mul},
    {OpKind::kMaxPool, algorithm::pooling_max},
    {OpKind::kAveragePool, algorithm::pooling_avg_exclude_padding}};

const std::map<ActivationKind, algorithm> kActivations{
    {ActivationKind::kRelu, algorithm::eltwise_relu},
    {ActivationKind::kClamp, algorithm::eltwise_clip},
    {ActivationKind::kSigmoid, algorithm::eltwise_logistic}};

memory::desc describe(const View& view) {
  return {{view.shape.begin(), view.shape.end()},
          memory::data_type::f32,
          memory::dims(view.strides.begin(), view.strides.end())};
}

memory::desc dense(const Shape& shape) {
  return describe(View::dense(0, shape, row_major(shape.size())));
}

/// One number of the window, for each spatial axis.
memory::dims along(const Step& step, int64_t base::WindowAxis::*number, int64_t less = 0) {
  memory::dims list;
  for (const base::WindowAxis& axis : step.window) {
    list.push_back(axis.*number - less);
  }
  return list;
}

class Kernel {
 public:
  Kernel(const Step& step, const void* weights, const void* bias) {
    omp_set_num_threads(threads_);
    const Layer& layer = *step.layer;
    Shape of_weights = layer.weights ? layer.weights.type().copy_shape() : Shape{1};
    if (layer.groups > 1) {
      of_weights[0] /= layer.groups;
      of_weights.insert(of_weights.begin(), layer.groups);
    }
    const dnnl::primitive_desc chosen = choose(step, of_weights);
    primitive_ = dnnl::primitive(chosen);
    arguments_[DNNL_ARG_SCRATCHPAD] = memory(chosen.scratchpad_desc(), engine_);
    x_ = arguments_[DNNL_ARG_SRC] = memory(describe(step.x), engine_, nullptr);
    y_ = arguments_[DNNL_ARG_DST] = memory(describe(step.y), engine_, nullptr);
    other_ = memory(describe(step.y), engine_, nullptr);
    arguments_[(layer.is_linear() ? DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) : 0) | DNNL_ARG_SRC_1] =
        other_;
    if (layer.is_linear()) {
      memory given(dense(of_weights), engine_, const_cast<void*>(weights));
      memory& packed = arguments_[DNNL_ARG_WEIGHTS] = memory(chosen.weights_desc(0), engine_);
      dnnl::reorder(given, packed).execute(stream_, given, packed);
    }
    if (bias != nullptr) {
      arguments_[DNNL_ARG_BIAS] = memory(chosen.weights_desc(1), engine_, const_cast<void*>(bias));
    }
  }

  void run(const void* x, const void* other, void* y) {
    omp_set_num_threads(threads_);
    x_.set_data_handle(const_cast<void*>(x));
    other_.set_data_handle(const_cast<void*>(other));
    y_.set_data_handle(y);
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

 private:
  static dnnl::primitive_attr attributes_of(const Step& step) {
    dnnl::post_ops epilogue;
    if (step.layer->is_linear() && step.other) {
      epilogue.append_binary(algorithm::binary_add, describe(*step.other));
    }
    if (const auto& last = step.layer->activation; last && step.layer->op != OpKind::kActivation) {
      epilogue.append_eltwise(1, kActivations.at(last->kind), last->alpha, last->beta);
    }
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(epilogue);
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // A run may be on any thread.
    return attributes;
  }

  dnnl::primitive_desc choose(const Step& step, const Shape& of_weights) const {
    using Axis = base::WindowAxis;
    const Layer& layer = *step.layer;
    const memory::desc x = describe(step.x);
    const memory::desc y = describe(step.y);
    const memory::desc weights(of_weights, memory::data_type::f32, memory::format_tag::any);
    const auto bias = [&](const Shape& shape) {
      return layer.bias ? dense(shape) : memory::desc();
    };
    const dnnl::primitive_attr attributes = attributes_of(step);
    if (layer.op == OpKind::kConv) {
      return dnnl::convolution_forward::primitive_desc(
          {kInference, algorithm::convolution_direct, x, weights, bias({step.y.shape[1]}), y,
           along(step, &Axis::stride), along(step, &Axis::dilation, 1), along(step, &Axis::before),
           along(step, &Axis::after)},
          attributes, engine_);
    }
    if (layer.op == OpKind::kMatMul) {
      return dnnl::matmul::primitive_desc({x, weights, bias({1, step.y.shape[1]}), y}, attributes,
                                          engine_);
    }
    if (layer.is_pool()) {
      return dnnl::pooling_forward::primitive_desc(
          {kInference,
           layer.counts_pads ? algorithm::pooling_avg_include_padding : kAlgorithms.at(layer.op), x,
           y, along(step, &Axis::stride), along(step, &Axis::size), along(step, &Axis::before),
           along(step, &Axis::after)},
          attributes, engine_);
    }
    if (const auto& own = layer.activation; own && !layer.is_binary()) {
      return dnnl::eltwise_forward::primitive_desc(
          {kInference, kActivations.at(own->kind), x, own->alpha, own->beta}, attributes, engine_);
    }
    return dnnl::binary::primitive_desc({kAlgorithms.at(layer.op), x, y, y}, attributes, engine_);
  }

  int threads_ = static_cast<int>(host->num_workers());
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::primitive primitive_;
  std::unordered_map<int, memory> arguments_;
  memory x_;
  memory other_;
  memory y_;
};

struct OneDnn {
  using Kernel = ::Kernel;

  static DeviceInfo device() { return {"onednn", "This CPU, through oneDNN"}; }

  static LayerRules rules() {
    return {
        .ops = {OpKind::kConv, OpKind::kMatMul, OpKind::kMaxPool, OpKind::kAveragePool,
                OpKind::kAdd, OpKind::kSub, OpKind::kMul},
        .activations = {ActivationKind::kRelu, ActivationKind::kClamp, ActivationKind::kSigmoid},
        .fuses_residual = true};
  }

  static void supports(const Layer& layer) {
    supported_if(layer.y.rank() <= 5 && layer.x.rank() <= 5, "oneDNN takes at most five axes");
    supported_if(!layer.activation || layer.activation->alpha <= layer.activation->beta,
                 "oneDNN takes no bounds that cross");
  }
};

constexpr hxr_backend kBackend = BackendAdapter<LayerDevice<OneDnn>>::table({"onednn"});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(table, [] {
    return PluginContents{.name = "backend-onednn", .version = "0.1", .backend = &kBackend};
  });
}
