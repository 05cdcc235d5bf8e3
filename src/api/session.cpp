#include "api/session.h"

#include <utility>

#include "base/image_view.h"

namespace gloam::detail {

Session::Session(const Model& model, const RunOptions& options)
    : model_(ModelData::of(model)), runner_(model_->plan(options)) {
  if (const int channels = model.input_channels(); channels == 2 || channels > 4) {
    model_->darknet.cfg.net.reject("channels", "does not suit images, which have 1, 3 or 4");
  }
}

vision::Framing Session::run(ImageView image, Fit fit, Facing facing) {
  image = checked(image);
  const View input = runner_.input(0);
  const vision::Framing framing(fit, image, input.shape);
  vision::write_input(image, framing, input, 0, runner_.pool());
  if (facing == Facing::mirrored) {
    for_each_index({1, input.shape.c, input.shape.h, input.shape.w / 2},
                   [&](int n, int c, int y, int x) {
                     std::swap(input(n, c, y, x), input(n, c, y, input.shape.w - 1 - x));
                   });
  }
  runner_.run();
  return framing;
}

void Session::fail_overflowed() const {
  fail_at({model_->darknet.cfg.net.where().file},
          "the network's output overflowed; its training has probably diverged, so try earlier "
          "weights");
}

}  // namespace gloam::detail
