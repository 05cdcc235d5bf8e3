// An ONNX file, and the network that it is translated into.

#include "engine/loader.h"
#include "fuzz/exercise.h"
#include "fuzz/harness.h"
#include "fuzz/scratch.h"
#include "onnx/onnx.h"
#include "onnx/reader.h"
#include "support/models.h"

namespace gloam::fuzz {
namespace {

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a cfg takes several lines.
constexpr std::string_view exported_cfgs[] = {
    "[net] width=4 height=4 channels=3 [conv] filters=2 size=3 pad=1 activation=swish [maxpool] "
    "size=2 stride=2 [upsample] [shortcut] from=0 [avgpool] [connected] output=2 [softmax]",
    "[net] width=2 height=2 channels=1 [conv] filters=3 activation=linear [attention] heads=1 "
    "key_channels=1 [conv] filters=9 activation=linear [anchor_free] classes=1 boxes=distances "
    "bins=2",
    "[net] width=2 height=2 channels=1 [conv] filters=4 activation=leaky [route] layers=0 groups=2 "
    "[route] layers=0,1 [conv] filters=6 activation=linear [yolo] classes=1 anchors=1,1"};
// NOLINTEND(bugprone-suspicious-missing-comma)

void feed_onnx(std::string_view bytes) {
  const std::filesystem::path path = scratch().write("fuzzed.onnx", bytes);
  const onnx::Translation read = onnx::read_model(path, {}, false);
  exercise(read.model.cfg, Dialect::automatic);
}

std::vector<std::string> onnx_seeds() {
  std::vector<std::string> seeds;
  for (const std::string_view words : exported_cfgs) {
    const darknet::Model model = test::lower_words(words);
    test::Random random(1);
    const std::vector<float> values = test::random_parameters(model.network, random);
    seeds.push_back(onnx::export_model(*engine::spec_of(model, values), {}));
  }
  return seeds;
}

/// Protobuf refuses most changes of length, so this moves one byte a little: a size, or a name.
void mutate_onnx(std::string& bytes, test::Random& random) {
  if (bytes.empty()) return;
  char& byte = bytes[random() % bytes.size()];
  byte = static_cast<char>(byte + test::pick(random, -2, 2));
}

}  // namespace

const Harness onnx_harness{"onnx", feed_onnx, onnx_seeds, mutate_onnx};

}  // namespace gloam::fuzz
