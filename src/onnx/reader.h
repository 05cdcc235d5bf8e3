#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "darknet/model.h"
#include "gloam/options.h"

/// Reads an ONNX file by translating it into a cfg and its parameters, so that all else in gloam
/// has one kind of model. docs/onnx.md says which files it takes.
namespace gloam::onnx {

bool has_onnx_name(const std::filesystem::path& path);

/// For `OnnxOptions::preprocessing`.
std::vector<std::string> preprocessing_names();

struct Translation {
  std::string cfg;
  darknet::Model model;
};

/// Unless it `will_take_images`, a file need not settle their preprocessing. Throws Error for a
/// file that is damaged, or has a node that no layer computes.
Translation read_model(const std::filesystem::path& path, const OnnxOptions& options,
                       bool will_take_images);

}  // namespace gloam::onnx
