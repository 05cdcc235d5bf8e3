#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gloam/error.h"

namespace gloam {

/// The forks of Darknet read a few cfg keys and weight layouts differently: see
/// docs/darknet.md.
enum class Dialect {
  automatic,  ///< The one that gloam trained in, or else told from the cfg and the weights.
  alexeyab,   ///< Also hank-ai's fork.
  pjreddie,
};

enum class Backend {
  automatic,  ///< The CPU. A GPU is used only if it is asked for.
  cpu,        ///< SIMD kernels on threads.
  reference,  ///< Plain and slow, for checking results.
  cuda,       ///< An NVIDIA GPU. It is an error if there is none.
  cuda_host,  ///< For tests: the GPU's plan and kernels, run slowly on the CPU.
};

/// The type in which a GPU holds activations and multiplies. Sums, and the weights while they are
/// trained, are always fp32. The CPU has only fp32.
enum class Precision { fp32, fp16, bf16 };

/// How an image of another shape is made to fit the network.
enum class Fit {
  automatic,  ///< As the cfg's `letter_box` and the dialect say: see docs/darknet.md.
  stretch,
  letterbox,    ///< All of it, centred on grey.
  centre_crop,  ///< The middle, once the shorter side has the network's width.
};

/// What an ONNX file may leave unsaid: see docs/onnx.md. Loading fails if it needs one of these.
struct OnnxOptions {
  /// How an image becomes the input, such as "imagenet" or "ultralytics".
  std::string preprocessing;
  /// For a file that ends before its boxes are decoded: the width and height of each anchor in
  /// pixels, starting with the finest grid's.
  std::vector<float> anchors;
};

/// Where and how a network runs.
struct RunOptions {
  /// 0 asks for one on each physical core that the process may use. The caller's thread is one.
  int threads = 0;
  Backend backend = Backend::automatic;
  Precision precision = Precision::fp32;
  /// Which GPU, as `gloam devices` numbers them.
  int gpu = 0;
  /// On a GPU, compile and time several ways to do each convolution, and keep the fastest. Starting
  /// takes longer, and the rounding may differ from one start to the next.
  bool tune = false;
};

struct DetectOptions {
  /// A score must be above this, from 0 to 1.
  float threshold = 0.25F;
  /// Of two boxes of one class that overlap by more than this, the weaker is dropped.
  float nms_threshold = 0.45F;
  /// For a model with a class tree: how sure it must be to choose a more specific class.
  float hierarchy_threshold = 0.5F;
  Fit fit = Fit::automatic;
  /// Also runs the image's mirror and averages the two, which takes twice as long. For [yolo] and
  /// [region] layers only.
  bool mirror = false;
  /// For the frames of a video: recurrent layers continue from the previous call. Otherwise each
  /// image starts from a fresh state.
  bool keeps_state = false;
  /// If not empty, only these class ids are reported.
  std::vector<int> classes;
  /// Boxes suppress one another whatever their classes, so each object gets one detection.
  bool agnostic_nms = false;
};

struct ClassifyOptions {
  /// The most classes to return.
  int top = 5;
  Fit fit = Fit::automatic;
  /// For the frames of a video: recurrent layers continue from the previous call. Otherwise each
  /// image starts from a fresh state.
  bool keeps_state = false;
};

/// How detections are made, matched and averaged: see docs/evaluation.md.
enum class EvaluationProtocol {
  darknet,  ///< mAP at one IoU, as `gloam detector map` gives it.
  coco,     ///< mAP@0.50:0.95 and mAP@0.50, as `gloam val` gives them.
};

/// Which images of a data set are scored.
enum class Split {
  automatic,  ///< The validation split, or else the test split, or else all.
  valid,
  test,
  train,
  all,
};

/// A classifier uses only `run`, `fit`, `split`, `layout` and the callbacks.
struct EvaluateOptions {
  EvaluationProtocol protocol = EvaluationProtocol::darknet;
  /// The counts are of the detections that score above this. Average precision uses them all.
  float threshold = 0.25F;
  /// For Darknet's protocol: a true positive overlaps its object by more than this.
  float iou_threshold = 0.5F;
  /// For Darknet's protocol: precision is averaged at this many recalls, or for 0 at all.
  int recall_points = 0;
  /// A JSON file in COCO's form, to be read in place of the images' label files.
  std::filesystem::path annotations;
  RunOptions run;
  WarningHandler on_warning;
  /// `letterbox` is the command's -letter_box.
  Fit fit = Fit::automatic;
  /// Is called before each image. An exception that it throws cancels the evaluation, and reaches
  /// the caller.
  std::function<void(std::size_t done, std::size_t total)> on_progress;
  Split split = Split::automatic;
  /// For a folder with labels in several layouts: "labels", "voc", "coco" or "folders".
  std::string layout;
  /// In place of the protocol's own: detections must score above this to be scored at all.
  std::optional<float> min_score;
  /// In place of the protocol's own.
  std::optional<float> nms_threshold;
};

/// For an ONNX file: see docs/onnx.md.
struct ExportOptions {
  /// A detector gives the inputs of its heads, in place of boxes and scores.
  bool is_raw = false;
  /// The file takes any number of samples, and not just one.
  bool has_dynamic_batch = false;
};

}  // namespace gloam
