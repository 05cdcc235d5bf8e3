#include "api/session.h"

#include "base/image_view.h"

namespace gloam::detail {

Session::Session(const Model& model, const RunOptions& options)
    : model_(ModelData::of(model)), runner_(model_->plan(options)) {
  if (const int channels = model.input_channels(); channels == 2 || channels > 4) {
    model_->darknet.cfg.net.reject("channels", "does not suit images, which have 1, 3 or 4");
  }
}

vision::Framing Session::run(ImageView image, Fit fit) {
  image = checked(image);
  const View input = runner_.input(0);
  const vision::Framing framing(fit, image, input.shape);
  vision::write_input(image, framing, input, 0, runner_.pool());
  runner_.run();
  return framing;
}

void Session::fail_overflowed() const {
  fail_at({model_->darknet.cfg.net.where().file},
          "the network's output overflowed; its training has probably diverged, so try earlier "
          "weights");
}

}  // namespace gloam::detail
