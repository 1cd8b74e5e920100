#include "lowerings/window.hpp"

namespace hexrun::paddle {

Window::Window(const Site& site, std::string_view input_slot, std::string_view layout_attribute)
    : site_(site),
      channels_last_(site.channels_last(layout_attribute)),
      input_(site.in(input_slot)),
      algorithm_(site.string("padding_algorithm", "EXPLICIT")),
      strides_(site.ints("strides", {1, 1})),
      dilations_(algorithm_ == "SAME" ? Shape{1, 1} : site.ints("dilations", {1, 1})) {
  require(input_.rank() == 4, "its input must have rank 4, but is ", input_.type());
  require(strides_.size() == 2 && dilations_.size() == 2, "its strides ", strides_,
          " and dilations ", dilations_, " must have 2 values each");
  require(algorithm_ == "EXPLICIT" || algorithm_ == "SAME" || algorithm_ == "VALID",
          "its padding_algorithm '", algorithm_, "' is unknown");
  input_ = channels_last_ ? site.transposed(input_, {0, 3, 1, 2}) : input_;
}

Value Window::restored(Value result) const {
  return channels_last_ ? site_.transposed(result, {0, 2, 3, 1}) : result;
}

Value Window::pads(Dims sizes) const {
  if (algorithm_ == "SAME") {
    supported_if(all_known(sizes), "SAME padding for a window of unknown size is not implemented");
    return site_.op("same_pads", {input_}, attributes({{"window", sizes}}));
  }
  const Shape given = algorithm_ == "VALID" ? Shape{0, 0} : site_.ints("paddings", {0, 0});
  require(given.size() == 2 || given.size() == 4, "its paddings ", given,
          " must have 2 or 4 values");
  // Paddle lists top, bottom, left and right.
  return site_.builder.ints(given.size() == 2 ? Shape{given[0], given[1], given[0], given[1]}
                                              : Shape{given[0], given[2], given[1], given[3]});
}

sdk::Attributes Window::attributes(const sdk::Attributes& more) const {
  sdk::Attributes all{{"strides", strides_}, {"dilations", dilations_}};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

}  // namespace hexrun::paddle
