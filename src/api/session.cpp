#include "api/session.h"

#include "base/image_view.h"

namespace gloam::detail {

Fit detector_fit(const darknet::Model& model) {
  // YOLOv1 is older than pjreddie's letterbox.
  const std::vector<darknet::Head>& heads = model.network.heads;
  const bool is_v1 = !heads.empty() && heads.back().kind == darknet::Head::Kind::detection;
  const bool letterbox = model.cfg.net.flag("letter_box") ||
                         (model.conventions.fork.is_explicitly(Dialect::pjreddie) && !is_v1);
  return letterbox ? Fit::letterbox : Fit::stretch;
}

Session::Session(const Model& model, const RunOptions& options)
    : model_(ModelData::of(model)), runner_(model_->plan(options)) {
  if (const int channels = model.input_channels(); channels == 2 || channels > 4) {
    model_->darknet.cfg.net.reject("channels", "does not suit images, which have 1, 3 or 4");
  }
}

vision::Framing Session::run(ImageView image, Fit fit, Facing facing) {
  image = checked(image);
  const Shape& input = model_->darknet.network.input_shape();
  const vision::Framing framing(fit, image, input);
  vision::Sampling sampling(image, framing, input);
  if (facing == Facing::mirrored) sampling.mirror();
  runner_.set_input(0, sampling.picture());
  runner_.run();
  return framing;
}

void Session::fail_overflowed() const {
  fail_at({model_->darknet.cfg.net.where().file},
          "the network's output overflowed; its training has probably diverged, so try earlier "
          "weights");
}

}  // namespace gloam::detail
