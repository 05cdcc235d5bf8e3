#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/image.h"
#include "onnx/reader/tail.h"

/// What exporters write beside the graph. docs/onnx.md lists the keys that are read.
namespace gloam::onnx::reader {

bool is_from_gloam(const Metadata& metadata);

/// Empty if there are none.
std::vector<std::string> class_names_in(const Metadata& metadata);

/// That which a file of any size was exported at.
std::optional<Size> usual_size_in(const Metadata& metadata);

/// A task that is neither detection nor classification, or "".
std::string other_task_in(const Metadata& metadata);

TailOptions tail_options_in(const Metadata& metadata);

/// The keys of [net] for a preprocessing that has a name. Throws Error if none has this one.
std::string named_preprocessing(std::string_view name);

/// The same, if the metadata or else a detector's family settles them.
std::optional<std::string> preprocessing_in(const Metadata& metadata,
                                            std::optional<Family> detector);

}  // namespace gloam::onnx::reader
