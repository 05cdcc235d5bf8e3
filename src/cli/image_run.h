#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "gloam/pixels.h"
#include "gloam/results.h"

namespace gloam::cli {

/// What became of one image.
struct ImageResult {
  /// For stdout.
  std::string text;
  std::vector<Detection> to_draw;
};

/// Takes a command through its images: those named, those in the folders named, or else the paths
/// on stdin. Among several, one that cannot be read or drawn is skipped with a warning.
class ImageRun {
 public:
  /// `picture` is where the result's picture will be saved.
  using Handler = std::function<ImageResult(const std::string& path, const Image& image,
                                            const std::filesystem::path& picture)>;

  /// Declares IMAGE... and, for a command that draws, the flags that say where pictures go.
  ImageRun(CommandLine& line, bool draws);
  ImageRun(const ImageRun&) = delete;
  ImageRun& operator=(const ImageRun&) = delete;

  /// In place of "predictions".
  void name_picture(std::string stem) { picture_stem_ = std::move(stem); }

  /// `prompts` prints Darknet's prompt before each path from stdin. Returns the exit status.
  int run(bool prompts, const Handler& handle);

  const std::vector<std::string>& arguments() const { return arguments_; }
  const std::string& picture_folder() const { return picture_folder_; }
  bool draws() const { return draws_ && !no_pictures_; }

 private:
  std::vector<std::string> list_images();
  std::filesystem::path picture_for(const std::filesystem::path& image);
  void process(const std::string& path, const std::function<Image()>& read, const Handler& handle,
               const std::function<void()>& before_printing);

  bool draws_;
  std::vector<std::string> arguments_;
  std::string picture_folder_;
  std::string picture_stem_ = "predictions";
  bool no_pictures_ = false;

  bool is_alone_ = false;
  /// The images and pictures that must not be overwritten.
  std::set<std::filesystem::path> taken_;
  std::filesystem::path last_picture_;
  int attempted_ = 0;
  int failed_ = 0;
};

}  // namespace gloam::cli
