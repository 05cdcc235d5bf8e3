// The public interface for inference. Each class is a thin handle on the engine's own.

#include <utility>

#include "core/base/file.h"
#include "engine/class_choice.h"
#include "engine/crops.h"
#include "engine/folder_search.h"
#include "engine/loader.h"
#include "engine/session.h"
#include "gloam/classifier.h"
#include "gloam/detector.h"
#include "gloam/image.h"
#include "gloam/model.h"
#include "media/image/drawing.h"
#include "media/image/images.h"

namespace gloam {
namespace {

engine::LoadSettings load_settings_of(const LoadOptions& options) {
  return {.dialect = options.dialect,
          .names = {.names = options.class_names, .file = options.names_file},
          .on_warning = options.on_warning,
          .onnx = options.onnx};
}

std::unique_ptr<engine::Session> image_session(SharedModel model, const RunOptions& options) {
  model->require_image_channels();
  return std::make_unique<engine::Session>(engine::Session::for_batches(std::move(model), options));
}

Image decoded_file(std::span<const std::byte> file, const ImageOptions& options) {
  return media::decode_image({reinterpret_cast<const char*>(file.data()), file.size()}, options);
}

}  // namespace

Model Model::load(const std::filesystem::path& model, const LoadOptions& options) {
  return load(model, std::filesystem::path(), options);
}

Model Model::load(const std::filesystem::path& cfg, const std::filesystem::path& weights,
                  const LoadOptions& options) {
  const engine::FetchOptions fetching{.progress_bar = options.progress_bar,
                                      .on_progress = options.on_progress,
                                      .on_note = options.on_note,
                                      .on_warning = options.on_warning};
  return Model(engine::load_model(engine::find_model(cfg, weights, {.fetch = fetching}),
                                  load_settings_of(options)));
}

Model Model::from_memory(std::string_view cfg, std::span<const std::byte> weights,
                         const LoadOptions& options) {
  return Model(engine::load_from_memory(cfg, weights, load_settings_of(options)));
}

Model Model::with_input_size(int width, int height) const {
  return Model(engine::with_input_size(*spec_, {width, height}));
}

ModelTask Model::task() const {
  if (spec_->is_detector()) return ModelTask::detect;
  return spec_->input_shape().pixels() == 1 ? ModelTask::text : ModelTask::classify;
}

int Model::input_width() const {
  return spec_->input_shape().w;
}

int Model::input_height() const {
  return spec_->input_shape().h;
}

int Model::input_channels() const {
  return spec_->input_shape().c;
}

std::span<const std::string> Model::class_names() const {
  return spec_->classes.names;
}

std::vector<int> Model::class_ids(const std::vector<std::string>& names) const {
  return engine::find_classes(*spec_, names);
}

Detector::Detector(const Model& model, const RunOptions& options)
    : Detector(Model(model), options) {}

Detector::Detector(Model&& model, const RunOptions& options) {
  detail::ModelAccess::spec(model)->require_detector();
  session_ = image_session(detail::ModelAccess::take(std::move(model)), options);
}

Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

std::vector<Detection> Detector::detect(ImageView image, const DetectOptions& options) {
  return session_->detect(image, options);
}

std::vector<std::vector<Detection>> Detector::detect_batch(std::span<const ImageView> images,
                                                           const DetectOptions& options) {
  return session_->detect(images, options);
}

std::vector<std::vector<Detection>> Detector::detect_batch(std::span<const Image> images,
                                                           const DetectOptions& options) {
  return detect_batch(std::vector<ImageView>(images.begin(), images.end()), options);
}

Classifier::Classifier(const Model& model, const RunOptions& options)
    : Classifier(Model(model), options) {}

Classifier::Classifier(Model&& model, const RunOptions& options) {
  detail::ModelAccess::spec(model)->require_classifier();
  session_ = image_session(detail::ModelAccess::take(std::move(model)), options);
}

Classifier::Classifier(Classifier&&) noexcept = default;
Classifier& Classifier::operator=(Classifier&&) noexcept = default;
Classifier::~Classifier() = default;

std::vector<Prediction> Classifier::classify(ImageView image, const ClassifyOptions& options) {
  return session_->classify(image, options);
}

std::vector<std::vector<Prediction>> Classifier::classify_batch(std::span<const ImageView> images,
                                                                const ClassifyOptions& options) {
  return session_->classify(images, options);
}

std::vector<std::vector<Prediction>> Classifier::classify_batch(std::span<const Image> images,
                                                                const ClassifyOptions& options) {
  return classify_batch(std::vector<ImageView>(images.begin(), images.end()), options);
}

Image read_image(const std::filesystem::path& path) {
  try {
    return media::read_image(portable_path(path.native()));
  } catch (const UnknownSampleRange& error) {
    throw with_suffix(error, ", and call read_image(path, model)");
  }
}

Image read_image(const std::filesystem::path& path, const Model& model) {
  return media::read_image(portable_path(path.native()),
                           detail::ModelAccess::spec(model)->preprocessing.images);
}

Image decode_image(std::span<const std::byte> file) {
  try {
    return decoded_file(file, {});
  } catch (const UnknownSampleRange& error) {
    throw with_suffix(error, ", and call decode_image(file, model)");
  }
}

Image decode_image(std::span<const std::byte> file, const Model& model) {
  return decoded_file(file, detail::ModelAccess::spec(model)->preprocessing.images);
}

std::vector<std::filesystem::path> list_images(const std::filesystem::path& folder,
                                               const WarningHandler& on_warning) {
  return engine::search_folder(portable_path(folder.native()), {.on_unreadable = on_warning});
}

void write_image(const std::filesystem::path& path, ImageView image) {
  media::write_image(path, image);
}

Image draw_detections(ImageView image, std::span<const Detection> detections) {
  return media::draw_detections(image, detections);
}

Box clip_box(ImageView image, const Box& box) {
  return engine::clip_box(box, {image.width, image.height});
}

Image crop_image(ImageView image, const Box& box) {
  return engine::crop_box(image, box);
}

}  // namespace gloam
