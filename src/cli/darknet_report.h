#pragma once

#include <fstream>
#include <span>
#include <string>
#include <string_view>

#include "gloam/model.h"
#include "gloam/pixels.h"
#include "gloam/results.h"

/// The output formats of AlexeyAB's Darknet. Scripts parse them, so every space counts.
namespace gloam::cli {

std::string head_lines(const Model& model);

std::string timing_line(const std::string& path, double milliseconds);

/// Boxes from left to right, each with its best class and then its others.
std::string detection_lines(std::span<const Detection> detections, bool with_boxes);

/// The file of `-out result.json`. It is valid JSON however the run ends.
class ResultFile {
 public:
  explicit ResultFile(const std::string& path);
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;
  ~ResultFile();

  void add_frame(const std::string& image_path, const Image& image,
                 std::span<const Detection> detections);

 private:
  static constexpr std::string_view closing = "\n]";

  void append(const std::string& text);

  std::string path_;
  std::ofstream stream_;
  bool is_pipe_;
  int frames_ = 0;
};

}  // namespace gloam::cli
