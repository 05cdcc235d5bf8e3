#pragma once

#include <string_view>

#include "onnx/reader/file.h"

namespace gloam::onnx {

/// What `OnnxModule::parse` does.
reader::File parse_file(std::string_view bytes, const reader::ExternalData& external);

}  // namespace gloam::onnx
