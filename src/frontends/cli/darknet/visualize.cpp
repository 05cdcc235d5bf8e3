#include <algorithm>
#include <array>

#include "core/base/file.h"
#include "core/base/output.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/debug_arguments.h"
#include "media/image/images.h"

namespace gloam::cli {
namespace {

void require_filters(const Network& network, int layer) {
  const std::string& type = network.layers[layer].type;
  if (type == "convolutional" || type == "connected") return;
  throw UsageError(fmt::format(
      "--filters needs a [convolutional] or [connected] layer, but layer {} is [{}]", layer, type));
}

void print_legend(const debug::Mosaic& mosaic, int layer) {
  using enum debug::Mosaic::Tiles;
  const std::string shape = to_string(mosaic.shape);
  if (mosaic.tiles != channels) {
    fmt::print("Layer {} has {} filters of {}. ", layer, mosaic.shape.n, shape);
  }
  switch (mosaic.tiles) {
    case channels:
      fmt::print("Layer {} gives {}. Each tile is a channel, {} in a row.\n", layer, shape,
                 mosaic.columns);
      break;
    case filters: fmt::print("Each tile is one.\n"); break;
    case colour_filters: fmt::print("Each tile is one, in its own colours; grey is 0.\n"); return;
    case filter_channels:
      fmt::print("Down are filters 0 to {}, and across channels 0 to {}.\n", mosaic.rows - 1,
                 mosaic.columns - 1);
  }
  fmt::print("Blue is -{0:.3g} or less, white 0, red {0:.3g} or more, and black not finite.\n",
             mosaic.limit);
}

void print_assignments(const Network& network, const debug::Assignments& assignments) {
  for (const auto& [layer, positives, ignored, negative] : assignments.heads) {
    fmt::print("Layer {} [{}]: {} positive, {} ignored, {} negative\n", layer,
               network.layers[layer].type, positives.size(), ignored, negative);
    for (const debug::Assignments::Positive& box : positives) {
      fmt::print("  anchor {}, column {}, row {}: objectness {:.2f}, IoU {:.2f}\n", box.anchor,
                 box.column, box.row, box.objectness, box.iou);
    }
  }
  fmt::print(
      "Heads run down and anchors across. Green is positive, orange ignored, dark negative, and "
      "white the labels.\n");
}

}  // namespace

int visualize(CommandLine& line) {
  DebugArguments arguments(line, {});
  int filters = -1;
  int maps = -1;
  std::string labels;
  std::string output = "visualize.png";
  RunOptions options;
  line.count("filters", filters, "Draw this layer's filters");
  line.count("maps", maps, "Draw this layer's feature maps");
  line.path("labels", labels, "Draw which boxes each head trains on, given the image's label file");
  line.path("output", output, "The image to write (default: visualize.png)");
  declare_run_options(line, options);
  line.parse();
  if (std::ranges::count(std::array{filters >= 0, maps >= 0, !labels.empty()}, true) != 1) {
    throw UsageError("give one of --filters, --maps and --labels; see `gloam visualize --help`");
  }
  const debug::Debugger debugger = arguments.load();
  const Network& network = debugger.network();
  const int layer = std::max(filters, maps);
  if (labels.empty()) require_layer(network, arguments.cfg(), maps < 0 ? "filters" : "maps", layer);
  if (filters >= 0) require_filters(network, layer);
  const std::filesystem::path path = portable_path(output);
  check_output(path, media::image_output);

  if (filters < 0) fmt::print("Inference on {}.\n", arguments.describe(debugger));
  if (labels.empty()) {
    const debug::Mosaic mosaic = filters >= 0 ? debugger.draw_filters(layer, options)
                                              : debugger.draw_feature_maps(layer, options);
    print_legend(mosaic, layer);
    media::write_image(path, mosaic.image);
  } else {
    const debug::Assignments assignments =
        debugger.draw_assignments(portable_path(labels), options);
    print_assignments(network, assignments);
    media::write_image(path, assignments.image);
  }
  fmt::print("Wrote {}.\n", output);
  return 0;
}

}  // namespace gloam::cli
