#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

int64_t count_spatial_axes(std::string_view op, Value input) {
  if (op == "nearest_interp_v2" && input.rank() == 5) {
    return 3;
  }
  if (op.starts_with("linear_")) {
    return 1;
  }
  return op.find("3d") != std::string_view::npos || op.starts_with("trilinear_") ? 3 : 2;
}

}  // namespace

Window::Window(const LoweringContext& context, std::string_view input_slot,
               std::string_view layout_attribute)
    : context_(context),
      axes_(range_of_axes(2, 2 + count_spatial_axes(context.node().op(), context.in(input_slot)))),
      channels_last_(context.channels_last(layout_attribute)),
      input_(context.in(input_slot)),
      algorithm_(context.string("padding_algorithm", "EXPLICIT")),
      strides_(context.ints("strides", Shape(axes_.size(), 1))),
      dilations_(algorithm_ == "SAME" ? Shape(axes_.size(), 1)
                                      : context.ints("dilations", Shape(axes_.size(), 1))) {
  require(input_.rank() == axes_.back() + 1, "input '", input_slot, "' must have rank ",
          axes_.back() + 1, ", but is ", input_.type());
  require(strides_.size() == axes_.size() && dilations_.size() == axes_.size(),
          "attributes 'strides' and 'dilations' must have ", axes_.size(), " values each, but are ",
          strides_, " and ", dilations_);
  require(algorithm_ == "EXPLICIT" || algorithm_ == "SAME" || algorithm_ == "VALID",
          "attribute 'padding_algorithm' must be EXPLICIT, SAME or VALID, but is '", algorithm_,
          "'");
  Shape order = range_of_axes(0, input_.rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  input_ = channels_last_ ? context.transposed(input_, order) : input_;
}

Value Window::restored(Value result) const {
  Shape order = range_of_axes(0, input_.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return channels_last_ ? context_.transposed(result, order) : result;
}

Value Window::pads(Dims sizes) const {
  if (algorithm_ == "SAME") {
    supported_if(all_known(sizes), "SAME padding for a window of unknown size is not implemented");
    return context_.op("same_pads", {input_}, attributes({{"window", sizes}}));
  }
  const size_t count = axes_.size();
  const Shape given =
      algorithm_ == "VALID" ? Shape(count) : context_.ints("paddings", Shape(count));
  require(given.size() == count || given.size() == 2 * count, "attribute 'paddings' must have ",
          count, " or ", 2 * count, " values, but is ", given);
  // Paddle lists both ends of each axis together.
  Shape pads(2 * count);
  for (size_t i = 0; i < pads.size(); ++i) {
    pads[i] = given[given.size() == count ? i % count : i % count * 2 + i / count];
  }
  return context_.builder.ints(pads);
}

sdk::Attributes Window::attributes(const sdk::Attributes& more) const {
  sdk::Attributes all{{"strides", strides_}, {"dilations", dilations_}};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

}  // namespace hexrun::paddle
