#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/image.h"
#include "core/base/json.h"
#include "engine/media_outputs.h"
#include "engine/sources.h"
#include "frontends/cli/command_line.h"
#include "frontends/cli/model_arguments.h"
#include "frontends/cli/record_outputs.h"
#include "gloam/pixels.h"
#include "gloam/results.h"

namespace gloam::cli {

/// The result for one image.
struct ImageResult {
  /// For stdout, unless that takes records.
  std::string text;
  std::vector<Detection> to_draw;
};

struct VideoResult {
  bool is_damaged = false;
  /// Whether the user wants no more of the sources.
  bool ends_run = false;
};

/// Takes a command through its sources: those named, those in the folders named, or else the images
/// on stdin. Among several, one that cannot be read or written is skipped with a warning.
class ImageRun {
 public:
  /// It adds its findings to `record`, which is the image's element for --json.
  using Handler =
      std::function<ImageResult(const engine::Source& source, const Image& image, Json& record)>;
  /// It gives each frame to `add_result`.
  using VideoHandler = std::function<VideoResult(const engine::Source&)>;

  /// Declares IMAGE..., and the flags that say where records, annotated copies and crops go. Only
  /// gloam's own commands search folders within folders, and only its detector takes videos.
  ImageRun(CommandLine& line, Task task, Origin origin);
  ImageRun(const ImageRun&) = delete;
  ImageRun& operator=(const ImageRun&) = delete;

  /// In place of "predictions".
  void set_default_name(std::string name) { default_name_ = std::move(name); }
  void add_argument(std::string argument) { arguments_.push_back(std::move(argument)); }

  /// Listed at the first call. It is empty if the paths come on stdin.
  const std::vector<engine::Source>& sources();
  bool has_only_videos();

  /// Returns the exit status.
  int run(const ImageOptions& options, const Handler& handle,
          const VideoHandler& handle_video = {});

  // For a VideoHandler.

  engine::MediaOutputs& outputs() { return *outputs_; }
  /// If crops are wanted, writes them and adds their paths to the record's objects.
  void write_crops(const engine::Source& source, ImageView image,
                   std::span<const Detection> detections, Json& record,
                   std::optional<std::int64_t> frame = {});
  /// Writes the record to the files, and returns what to print: the record, or else `text`.
  std::string add_result(const Json& record, const std::string& text);

  const std::vector<std::string>& arguments() const { return arguments_; }
  bool draws() const { return can_draw_ && !writes_nothing_; }
  bool saves_crops() const { return saves_crops_; }
  bool needs_records() const { return records_.is_wanted(); }
  bool prints_records() const { return records_.takes_stdout(); }
  /// These two are for after `run`.
  bool has_results() const { return has_results_; }
  bool has_failures() const { return failed_ > 0; }

 private:
  engine::MediaOutputs::Settings output_settings() const;
  std::vector<engine::Source> list_sources();
  void check_output_flag();
  void take_paths_on_stdin(const ImageOptions& options, const Handler& handle);
  void process_image(const engine::Source& source, const std::function<Image()>& read,
                     const Handler& handle);
  /// Returns whether the run is to continue.
  bool process_video(const engine::Source& source, const VideoHandler& handle);
  void skip(const Error& failure);
  int summarize();

  bool is_darknets_;
  bool can_draw_;
  bool takes_videos_;
  std::vector<std::string> arguments_;
  std::string output_;
  std::string default_name_ = "predictions";
  bool writes_nothing_ = false;
  bool saves_crops_ = false;
  RecordOutputs records_;

  bool is_listed_ = false;
  std::vector<engine::Source> sources_;
  bool is_single_ = false;
  std::unique_ptr<engine::MediaOutputs> outputs_;
  std::filesystem::path last_written_;
  int written_ = 0;
  int attempted_ = 0;
  int failed_ = 0;
  bool has_results_ = false;
};

}  // namespace gloam::cli
