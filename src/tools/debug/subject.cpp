#include "tools/debug/subject.h"

#include <algorithm>
#include <utility>

#include "darknet/weights.h"
#include "engine/loader.h"
#include "media/image/images.h"
#include "train/data/detection_set.h"

namespace gloam::debug {

Subject::Subject(SharedModel spec, DebugOptions options, WarningHandler on_warning)
    : spec_(std::move(spec)),
      options_(std::move(options)),
      on_warning_(std::move(on_warning)),
      shape_(spec_->input_shape()),
      steps_(options_.steps) {
  if (is_npy_path(options_.input)) options_.array = engine::read_npy(options_.input);
  if (options_.side && options_.input.empty()) shrink(*options_.side);
  shape_.n = options_.batch;
  if (options_.array) {
    const engine::Frames frames = frames_of(*options_.array, shape_, options_.input);
    shape_.n = frames.shape.n;
    steps_ = frames.count;
  } else if (!options_.input.empty()) {
    read_image();
  }
  // A batch norm of two values gives ±1 whatever they are, and so has hardly any gradient.
  if (shape_.n == 0) shape_.n = shape_.h * shape_.w == 1 ? 8 : 3;
  if (steps_ == 0) steps_ = spec_->is_recurrent() ? 4 : 1;
}

const darknet::Model& Subject::model() const {
  return engine::darknet_model(*spec_);
}

void Subject::shrink(int side) {
  for (int size = side; size < std::max(shape_.h, shape_.w);
       size += std::max(size / 4 / 32, 1) * 32) {
    const Shape smaller{1, shape_.c, std::min(size, shape_.h), std::min(size, shape_.w)};
    try {
      network_at(model(), !weights().empty(), smaller, {});
      shape_ = smaller;
      return;
    } catch (const Error&) {
      continue;
    }
  }
}

void Subject::read_image() {
  if (!spec_->takes_images()) {
    fail_at({options_.input}, "the network takes {}, which is not an image; give a .npy file",
            to_string(shape_));
  }
  image_ = media::read_image(options_.input, spec_->preprocessing.images);
  shape_.n = std::max(shape_.n, 1);
}

TestNetwork Subject::make(bool is_training) const {
  const Shape all = Shape::checked(std::int64_t{shape_.n} * steps_, shape_.c, shape_.h, shape_.w);
  TestNetwork test =
      make_test_network(model(), weights(), all, {is_training, steps_}, options_.seed);
  if (weights().empty() && !options_.uses_random_weights) {
    const Buffer initial = darknet::initial_parameters(test.network, options_.seed);
    std::ranges::copy(initial.span(), test.parameters.begin());
  }
  if (options_.array) test.input = options_.array->values;
  if (!image_) return test;

  std::vector<float> pixels(all.size());
  const View input{Layout::channels_last(all, all.c), pixels.data()};
  const ImageView view = checked(*image_);
  ThreadPool pool(1);
  for (int sample = 0; sample < all.n; ++sample) {
    engine::write_input(view, framing(view), input, sample, pool);
  }
  test.input = Tensor::copy_of(input).values;
  return test;
}

std::vector<train::Object> Subject::read_labels(const std::filesystem::path& path) const {
  Diagnostics warnings(on_warning_);
  std::vector<train::Object> objects =
      data::read_labels(path, {spec_->network.classes()}, warnings);
  warnings.summarize();
  if (!image_) return objects;
  for (train::Object& object : objects) object.box = framing(*image_).to_input(object.box, shape_);
  return objects;
}

}  // namespace gloam::debug
