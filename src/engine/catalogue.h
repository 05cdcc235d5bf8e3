#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gloam/error.h"

// The published models that gloam knows by name, which catalogue.json lists, and their copies in
// the user's cache.
namespace gloam::engine {

enum class CatalogueTask { detect, classify };

/// "detect" or "classify".
std::string_view task_word(CatalogueTask task);

struct CatalogueFile {
  /// "cfg", "weights", "names" or "onnx". In the cache and on a mirror, the file is NAME.PART.
  std::string part;
  std::string address;
  std::int64_t bytes = 0;
  std::string sha256;
  /// The hash is one that others have reported, and was not computed from the publisher's file.
  bool is_hash_reported = false;
};

/// As the publisher states it.
struct PublishedAccuracy {
  double percent = 0;
  std::string metric;  ///< Such as "mAP@0.5".
  std::string data;    ///< Such as "COCO".
  std::string source;  ///< The page that states it.
};

struct CatalogueEntry {
  std::string name;
  CatalogueTask task = CatalogueTask::detect;
  bool is_default = false;  ///< For its task.
  bool is_for_fine_tuning = false;
  std::string classes;  ///< Such as "80 of COCO".
  std::string licence;
  std::optional<PublishedAccuracy> accuracy;
  std::vector<CatalogueFile> files;

  /// Of all its files.
  std::int64_t bytes() const;
  /// Whether its one file is an ONNX model. Those have COCO's classes, and name none.
  bool is_onnx() const { return files.front().part == "onnx"; }
};

std::span<const CatalogueEntry> catalogue();

inline constexpr std::string_view coco_classes =
    "person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire "
    "hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, "
    "bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, "
    "snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis "
    "racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, "
    "orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, "
    "dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, "
    "toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier, "
    "toothbrush";

/// Null if there is no such model. Capitals do not matter.
const CatalogueEntry* find_in_catalogue(std::string_view name);

/// For a name that is not in the catalogue: the name that was probably meant, if there is one,
/// and the command that lists them. It can follow "; " in a message.
std::string catalogue_hint(std::string_view name);

const CatalogueEntry& default_model(CatalogueTask task);
/// What `gloam train` starts from by default.
const CatalogueEntry& model_to_fine_tune(CatalogueTask task);

struct FetchOptions {
  /// Such as {"cfg"}. Empty for all of the model's files.
  std::vector<std::string> parts;
  /// Draws a bar on standard error during a download, if that is a terminal.
  bool progress_bar = false;
  /// Counts the bytes of all the files that were missing. It is called several times a second,
  /// also while nothing arrives. An exception that it throws cancels the download, and reaches the
  /// caller.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress;
  /// Is told when a download starts, and when it waits for another process.
  std::function<void(std::string_view message)> on_note;
  /// Is told of a retry, and of a cached file that is damaged.
  WarningHandler on_warning;
};

/// The files of one model in the cache.
struct CachedModel {
  std::filesystem::path folder;
  std::string name;

  /// FOLDER/NAME.PART.
  std::filesystem::path file(std::string_view part) const;
};

/// Downloads whichever of the files are not in the cache. Once it returns, each has the catalogue's
/// hash. It follows GLOAM_MODEL_MIRROR and GLOAM_OFFLINE, and says nothing if all were cached.
CachedModel fetch(const CatalogueEntry& entry, const FetchOptions& options = {});

}  // namespace gloam::engine
