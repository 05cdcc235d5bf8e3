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

Box in_pixels(const vision::RelativeBox& box, const ImageView& image) {
  const auto width = static_cast<float>(image.width);
  const auto height = static_cast<float>(image.height);
  return {(box.x - box.width / 2) * width, (box.y - box.height / 2) * height, box.width * width,
          box.height * height};
}

/// Copies of the heads' inputs for the mirrored image, without gaps between their pixels.
std::vector<std::vector<float>> run_mirrored(detail::Session& session, ImageView image, Fit fit) {
  const darknet::Network& network = session.model().darknet.network;
  for (const darknet::Head& head : network.heads) {
    if (vision::can_mirror(head)) continue;
    const darknet::Layer& layer = network.layers[head.layer];
    fail_at(layer.where,
            "[{}] cannot be averaged with a mirrored image; only [yolo] and [region] can",
            layer.type);
  }
  session.run(image, fit, detail::Session::Facing::mirrored);
  std::vector<std::vector<float>> copies(network.heads.size());
  for (int head = 0; head < std::ssize(copies); ++head) {
    const ConstView raw = session.output(head);
    for (int y = 0; y < raw.shape.h; ++y) {
      for (int x = 0; x < raw.shape.w; ++x) {
        copies[head].insert(copies[head].end(), raw.pixel(0, y, x),
                            raw.pixel(0, y, x) + raw.shape.c);
      }
    }
  }
  return copies;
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
  const Fit fit = options.fit == Fit::automatic ? detail::detector_fit(model.darknet) : options.fit;
  for (int head = 0; head < std::ssize(network.heads); ++head) {
    // A box that is hopeless in one image still counts in the mean with its mirror.
    session_->sift_output(head, options.mirror
                                    ? std::nullopt
                                    : vision::sieve_for(network.heads[head], options.threshold));
  }
  std::vector<std::vector<float>> mirrored;
  if (options.mirror) mirrored = run_mirrored(*session_, image, fit);
  const vision::Framing framing = session_->run(image, fit);

  const vision::DecodeOptions decoding{options.threshold, options.hierarchy_threshold};
  vision::Candidates found;
  for (int head = 0; head < std::ssize(network.heads); ++head) {
    const ConstView raw = session_->output(head);
    if (options.mirror) {
      const ConstView other{Layout::channels_last(raw.shape, raw.shape.c), mirrored[head].data()};
      vision::decode_with_mirror(network.heads[head], raw, other, 0, decoding, found);
    } else {
      vision::decode(network.heads[head], raw, 0, decoding, found);
    }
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
