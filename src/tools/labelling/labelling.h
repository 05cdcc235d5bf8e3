#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "core/base/error.h"
#include "core/base/image.h"
#include "engine/sources.h"
#include "gloam/results.h"
#include "model/model_spec.h"

/// `detect --save_labels`: writes what a detector found as labels that `gloam init` reads.
namespace gloam::labelling {

enum class Format { yolo, voc, coco };
/// What users call each, in the same order.
constexpr std::string_view format_words[] = {"yolo", "voc", "coco"};

struct Settings {
  Format format = Format::yolo;
  /// Existing labels may be a person's work, so they are kept unless this is set. It has no effect
  /// on COCO's files, each of which is about many images.
  bool overwrites = false;
  /// As Darknet's commands do: YOLO labels keep the model's numbers, and get no names file.
  bool ignores_names_files = false;
  WarningHandler on_warning;
  /// Is told of each file that serves many images, and of the count at the end.
  WarningHandler on_note;
};

class LabelWriter {
 public:
  LabelWriter(const ModelSpec& model, Settings settings);
  ~LabelWriter();

  /// Examines the labels that the image's data set has, and writes nothing. Throws Error if the
  /// model's cannot join them, so call it for the images that are known before the run starts.
  void prepare(const engine::Source& image);

  /// `size` is that of the upright image. The best score must come first.
  void write(const engine::Source& image, Size size, std::span<const Detection> detections);

  /// COCO's files are written only now.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gloam::labelling
