#pragma once

#include <istream>

#include "onnx/reader/file.h"

namespace gloam::onnx {

/// What `OnnxModule::parse` does.
reader::File parse_file(std::istream& bytes, const reader::ExternalData& external);

}  // namespace gloam::onnx
