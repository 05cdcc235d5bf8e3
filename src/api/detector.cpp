#include "gloam/detector.h"

#include "api/session.h"
#include "vision/decode.h"
#include "vision/nms.h"

namespace gloam {
namespace {

void require_fraction(float value, std::string_view name) {
  if (value >= 0 && value <= 1) return;
  fail("the {} is {}, but must be from 0 to 1", name, value);
}

Fit detector_fit(const darknet::Model& model) {
  const bool letterbox =
      model.cfg.net.flag("letter_box") || model.conventions.fork.is_explicitly(Dialect::pjreddie);
  return letterbox ? Fit::letterbox : Fit::stretch;
}

Box in_pixels(const vision::RelativeBox& box, const ImageView& image) {
  const auto width = static_cast<float>(image.width);
  const auto height = static_cast<float>(image.height);
  return {(box.x - box.width / 2) * width, (box.y - box.height / 2) * height, box.width * width,
          box.height * height};
}

}  // namespace

Detector::Detector(const Model& model, const RunOptions& options) {
  const darknet::Model& darknet = detail::ModelData::of(model)->darknet;
  if (darknet.network.heads.empty()) {
    fail_at({darknet.cfg.net.where().file},
            "this has no [yolo] or [region] layer, so it cannot detect; use it to classify");
  }
  session_ = std::make_unique<detail::Session>(model, options);
}

Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

std::vector<Detection> Detector::detect(ImageView image, const DetectOptions& options) {
  require_fraction(options.threshold, "threshold");
  require_fraction(options.nms_threshold, "NMS threshold");
  require_fraction(options.hierarchy_threshold, "hierarchy threshold");
  const detail::ModelData& model = session_->model();
  const darknet::Network& network = model.darknet.network;
  const vision::Framing framing = session_->run(
      image, options.fit == Fit::automatic ? detector_fit(model.darknet) : options.fit);

  vision::Candidates found;
  for (int head = 0; head < std::ssize(network.heads); ++head) {
    vision::decode(network.heads[head], session_->output(head), 0,
                   {options.threshold, options.hierarchy_threshold}, found);
  }
  if (found.has_overflowed) session_->fail_overflowed();
  // Before suppression, because the distance of two boxes depends on their aspect ratio.
  for (auto& proposal : found.proposals) {
    proposal.box = framing.to_image(proposal.box, network.input_shape());
  }
  suppress_per_class(found, options.nms_threshold, network.heads.back().nms_distance_power);

  std::vector<Detection> detections;
  for (const auto& [proposal, class_id, score] : found.scores) {
    if (model.is_hidden(class_id)) continue;
    const auto& [box, objectness] = found.proposals[proposal];
    detections.push_back(
        {class_id, model.names[class_id], score, in_pixels(box, image), objectness});
  }
  return detections;
}

std::vector<std::vector<Detection>> Detector::detect_batch(std::span<const ImageView> images,
                                                           const DetectOptions& options) {
  std::vector<std::vector<Detection>> results;
  results.reserve(images.size());
  for (const ImageView& image : images) results.push_back(detect(image, options));
  return results;
}

std::vector<std::vector<Detection>> Detector::detect_batch(std::span<const Image> images,
                                                           const DetectOptions& options) {
  return detect_batch(std::vector<ImageView>(images.begin(), images.end()), options);
}

}  // namespace gloam
