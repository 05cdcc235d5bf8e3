#include "onnx/reader.h"

#include <algorithm>
#include <fstream>

#include "core/base/file.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "darknet/weights.h"
#include "onnx/onnx_module.h"
#include "onnx/reader/metadata.h"

namespace gloam::onnx {
namespace {

namespace fs = std::filesystem;

/// Links are followed first, so that none leads out of the folder either. If the model is a link
/// itself, as in Hugging Face's cache, the folder that it leads to counts too.
std::string read_beside(const fs::path& model, const std::string& location, std::int64_t offset,
                        std::int64_t length) {
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(model).parent_path(), error);
  const fs::path real_folder = fs::weakly_canonical(fs::absolute(model), error).parent_path();
  const fs::path path = fs::weakly_canonical(folder / location, error);
  const auto is_in = [&](const fs::path& outer) {
    return !outer.empty() && std::ranges::mismatch(outer, path).in1 == outer.end();
  };
  if (error || location.find('\0') != std::string::npos ||
      (!is_in(folder) && !is_in(real_folder))) {
    fail("its data is in '{}', and only files in the model's own folder are read",
         excerpt(location));
  }
  if (!fs::is_regular_file(path, error)) {
    fail("its data is in '{}', which is not beside the model; copy that file too",
         excerpt(location));
  }
  if (InputFile(path).size() < offset + length) {
    fail("'{}' ends before its data does; copy or download that file again", excerpt(location));
  }
  std::string bytes(length, '\0');
  if (!std::ifstream(path, std::ios::binary).seekg(offset).read(bytes.data(), length)) {
    fail("'{}' cannot be read", excerpt(location));
  }
  return bytes;
}

/// With a size for each axis that has none.
reader::Dims input_of(const reader::File& file, Size open_size) {
  constexpr int oldest_opset = 7;
  if (file.opset < oldest_opset) {
    fail("its opset is {}, but gloam reads {} and later; export it again", file.opset,
         oldest_opset);
  }
  if (file.inputs.size() != 1 || file.outputs.empty()) {
    fail("it has {} and {}, but gloam runs graphs from one image to its results",
         counted(std::ssize(file.inputs), "input"), counted(std::ssize(file.outputs), "output"));
  }
  reader::Dims dims = file.inputs.front().second;
  // TensorFlow's files have their colours last.
  if (dims.size() != 4 || (dims[3] == 3 && (std::min(dims[1], dims[2]) > 4 || dims[1] == 0))) {
    fail("its input has the shape ({}), but gloam needs (batch, channels, height, width)",
         fmt::join(std::span(dims).first(std::min<std::size_t>(dims.size(), 8)), ", "));
  }
  const reader::Dims usual{1, 3, open_size.height, open_size.width};
  std::ranges::transform(dims, usual, dims.begin(),
                         [](auto own, auto other) { return own > 0 ? own : other; });
  reader::checked_size(dims);
  return dims;
}

/// Nothing for a network without heads.
std::optional<reader::Family> add_layers(reader::Body& body, const reader::Metadata& metadata,
                                         const OnnxOptions& options) {
  const reader::Flow& flow = body.flow();
  if (const std::string task = reader::other_task_in(metadata); !task.empty()) {
    flow.refuse(flow.outputs().back(),
                fmt::format("the model's task is '{}', and gloam only detects boxes and classifies",
                            excerpt(task)));
  }
  if (has_plain_output(flow)) {
    body.add_filters_of(flow.outputs());
    reader::Draft& draft = body.draft();
    if (!options.anchors.empty()) fail("the file is no detector, so leave out the anchors");
    // Logarithms of probabilities stand for the same ones as the logits that they are made from.
    reader::Id last = flow.outputs().front();
    if (flow.op_of(last) == "LogSoftmax" && flow[last].rank() == 2) {
      last = flow.operands(last).front();
    }
    const int output = body.flat_layer_of(last);
    if (output != draft.last() || output < 0) {
      draft.add("empty", "", output, Shape(draft.shape(output)));
    }
    return std::nullopt;
  }
  reader::TailOptions tail = reader::tail_options_in(metadata);
  tail.anchors = options.anchors;
  return add_detector(body, tail);
}

std::string net_keys(reader::Body& body, const reader::Metadata& metadata,
                     std::optional<reader::Family> detector, const OnnxOptions& options,
                     bool will_take_images) {
  const reader::Flow& flow = body.flow();
  const bool is_ours = reader::is_from_gloam(metadata);
  std::optional<std::string> keys = reader::preprocessing_in(metadata, detector);
  const reader::Id output = flow.outputs().front();
  if (!is_ours && !detector && will_take_images && flow.shape(output).pixels() > 1) {
    flow.refuse(output,
                "it gives a map, as for segmentation, and gloam only detects boxes and classifies");
  }
  // Such a graph has been changed from its family's.
  if (!is_ours && body.prepares_input()) keys.reset();
  if (!options.preprocessing.empty()) keys = reader::named_preprocessing(options.preprocessing);
  if (!keys && will_take_images) {
    fail(
        "the file does not say how its images are prepared; give --preprocessing (`preprocessing` "
        "in Python and C++) with one of {}, which docs/onnx.md describes",
        fmt::join(preprocessing_names(), ", "));
  }
  const std::vector<reader::Id> last = flow.sources({&output, 1}, [&](reader::Id id) {
    const bool scales = flow.op_of(id) == "Mul" && flow.operands(id).size() == 1;
    return !scales && !reader::only_moves(flow.op_of(id));
  });
  const std::string_view op = last.empty() ? "" : flow.op_of(last.front());
  const bool gives_logits =
      is_ours ? metadata.contains("logits") : op != "Softmax" && op != "Sigmoid";
  return keys.value_or("") + (!detector && gives_logits ? " logits=1" : "");
}

/// The layers' shapes were taken from the graph, so lowering must come to the same.
void require_same_shapes(const reader::Draft& draft, const Network& network) {
  for (int layer = 0; layer <= draft.last(); ++layer) {
    const int index = layer + draft.layers_before();
    if (network.output_shape(index) == draft.shape(layer)) continue;
    fail("its layer {} [{}] gives {} in the file, which gloam's would make {}", index,
         draft.type(layer), to_string(draft.shape(layer)), to_string(network.output_shape(index)));
  }
  if (network.parameter_count != std::ssize(draft.parameters())) {
    fail("its weights do not fit its layers; export it again");
  }
}

Translation translated(reader::File file, const fs::path& path, const OnnxOptions& options,
                       bool will_take_images) {
  const reader::Metadata metadata = std::move(file.metadata);
  // Detectors enlarge their maps, and classifiers do not.
  const bool enlarges = std::ranges::any_of(file.nodes, [](const reader::Node& node) {
    return node.op == "Resize" || node.op == "Upsample";
  });
  const int side = enlarges ? 640 : 224;
  const reader::Dims input =
      input_of(file, reader::usual_size_in(metadata).value_or(Size{side, side}));
  const reader::Flow flow(std::move(file), input);
  reader::Body body(flow);
  const std::optional<reader::Family> detector = add_layers(body, metadata, options);
  reader::Draft& draft = body.draft();

  std::string text = draft.text(net_keys(body, metadata, detector, options, will_take_images));
  Diagnostics ignored;
  darknet::Model model = load_structure(
      darknet::parse_cfg(TextFile::from_bytes(text, path.string(), "a cfg file"), ignored),
      Dialect::automatic, ignored);
  require_same_shapes(draft, model.network);
  darknet::check_values(model.network, draft.parameters(), path.string());
  model.parameters = draft.take_parameters();
  model.own_names = reader::class_names_in(metadata);
  return {std::move(text), std::move(model)};
}

}  // namespace

bool has_onnx_name(const fs::path& path) {
  return to_lower(path.extension().native()) == ".onnx";
}

Translation read_model(const fs::path& path, const OnnxOptions& options, bool will_take_images) {
  InputFile input(path);
  if (input.size() > limits::onnx_file_bytes) {
    fail_at({path.string()}, "it is past ONNX's limit of 2 GiB; check that it is the right file");
  }
  std::string start(1024, '\0');
  start.resize(input.read(start));
  reject_wrong_download(start, path.string(), "an ONNX model");
  const OnnxModule& module = onnx_module();
  // The weights exist twice while they are translated, and narrow ones grow.
  require_memory(4 * input.size(), "reading " + path.string());
  std::int64_t outside = 0;
  const auto external = [&](const std::string& location, std::int64_t offset, std::int64_t length) {
    outside += length;
    if (outside > limits::onnx_file_bytes) {
      fail("the external data is past the limit of {}", format_bytes(limits::onnx_file_bytes));
    }
    return read_beside(path, location, offset, length);
  };
  std::string hint;
  try {
    std::ifstream bytes(path, std::ios::binary);
    reader::File file = module.parse(bytes, external);
    if (reader::is_from_gloam(file.metadata)) {
      hint = "; give the cfg and weights that it was exported from";
    }
    return translated(std::move(file), path, options, will_take_images);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    throw with_location(with_suffix(error, hint), {path.string()});
  }
}

}  // namespace gloam::onnx
