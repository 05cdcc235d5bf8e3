// Each layer type, with the options that change its graph, against finite differences.

#include <gmock/gmock.h>

#include <set>

#include "core/base/text.h"
#include "darknet/schema.h"
#include "tools/debug/gradients.h"

namespace gloam::debug {
namespace {

/// Layer 0 is there to be named by others.
const std::string stem = "[net] width=6 height=4 channels=2 [conv] filters=4 activation=tanh ";

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long cases take two lines.
constexpr const char* layer_cases[] = {
    "[conv] filters=6 size=3 stride_x=2 pad=1 groups=2 batch_normalize=1 activation=leaky",
    "[conv] filters=3 size=3 dilation=2 pad=1 flipped=1",
    "[conv] filters=3 size=3 stride=2 pad=1 antialiasing=1",
    "[conv] filters=5 coordconv=1",
    "[conv] filters=3 size=3 binary=1",
    "[conv] filters=3 batch_normalize=1 activation=linear [conv] filters=3 size=3 pad=1 xnor=1 "
    "[max] size=2",
    "[conv] filters=4 batch_normalize=1 [conv] filters=4 batch_normalize=1 share_index=1",
    "[conv] filters=4 stopbackward=1 [conv] filters=2",
    "[conv] filters=4 onlyforward=1 [shortcut] from=0",
    "[connected] output=5",
    "[connected] output=5 batch_normalize=1 activation=linear",
    "[deconvolutional] filters=3 size=4 stride=2 padding=1",
    "[deconvolutional] filters=3 size=2 batch_normalize=1 activation=leaky",
    "[local] filters=2 size=3 stride=2 pad=1",
    "[local] filters=2 size=2",
    "[implicit] filters=4 [scale_channels] from=0",
    "[batchnorm]",
    "[normalization] size=4 alpha=0.3 kappa=1.5",
    "[l2norm]",
    "[maxpool] size=3 stride=2",
    "[maxpool] size=2 stride=2 antialiasing=2",
    "[maxpool] maxpool_depth=1 out_channels=3",
    "[local_avgpool] size=3 stride=2",
    "[avgpool]",
    "[conv] filters=2 [route] layers=0,1,0 groups=2 group_id=1",
    "[conv] filters=6 stride=2 [shortcut] from=0 alpha=0.5 beta=2 activation=leaky",
    "[conv] filters=4 [conv] filters=4 [shortcut] from=0,1 weights_type=per_channel "
    "weights_normalization=softmax",
    "[conv] filters=4 [shortcut] from=0 weights_type=per_feature weights_normalization=relu",
    "[conv] filters=1 [scale_channels] from=0 scale_wh=1",
    "[conv] filters=4 [sam] from=0",
    "[conv] filters=14 [attention] heads=2 key_channels=2",
    "[conv] filters=4 [attention] heads=1 key_channels=1 areas=2 [conv] filters=9 [anchor_free] "
    "classes=1 bins=2",
    "[route] layers=0 channel_range=1,3",
    "[upsample] stride=2 scale=3",
    "[upsample] stride=-2",
    "[reorg] stride=2",
    "[reorg] stride=2 reverse=1",
    "[reorg] flatten=1 [reorg] extra=3",
    "[reorg3d] stride=2",
    "[conv] filters=16 [reorg3d] stride=2 reverse=1",
    "[conv] filters=2 stride=2 [route] layers=0,1 [connected] output=3",
    "[activation] activation=swish [empty]",
    "[logistic] [conv] filters=2 [cost]",
    "[softmax] groups=2 temperature=2 noloss=1",
    "[softmax] spatial=1 noloss=1",
    "[softmax]",
    "[dropout] probability=0.3 [route] layers=0,1",
    "[crop] crop_width=4 crop_height=3 flip=1 [conv] filters=2",
    "[conv] filters=6 [yolo] classes=1 anchors=2,2 [route] layers=-1 [conv] filters=2 [cost]",
    "[conv] filters=10 [Gaussian_yolo] classes=1 anchors=2,2",
    "[conv] filters=7 [region] classes=2 softmax=1 anchors=2,2",
    "[connected] output=24 [detection] side=2 classes=1 coords=4",
    "[conv] filters=6 [yolo] classes=1 anchors=2,2 embedding_layer=0 [route] layers=0 "
    "[contrastive] yolo_layer=2 classes=1",
    "[iseg] classes=1 ids=3",
    "[rnn] output=3 hidden=4 activation=tanh",
    "[rnn] output=3 shortcut=1 logistic=2 batch_normalize=1 activation=leaky",
    "[crnn] output=2 hidden=3 pad=1 shortcut=1 batch_normalize=1 activation=leaky",
    "[crnn] output=2 hidden=2 pad=1 dilation=2 groups=2",
    "[crnn] output=2 hidden=3 pad=1 xnor=1 activation=tanh",
    "[crnn] output_filters=2 hidden_filters=3",
    "[gru] output=3",
    "[gru] output=3 tanh=1 batch_normalize=1",
    "[lstm] output=3",
    "[lstm] output=3 batch_normalize=1",
    "[conv_lstm] output=2 size=1 peephole=1 batch_normalize=1 state_constrain=1",
    "[conv_lstm] output=4 size=1 bottleneck=1 shortcut=1 lstm_activation=swish",
    "[conv_lstm] output=2 pad=1 activation=leaky time_normalizer=0.5",
    "[history] history_size=3"};
// NOLINTEND(bugprone-suspicious-missing-comma)

TEST(LayerGradients, AgreeWithFiniteDifferences) {
  for (const char* const layers : layer_cases) {
    const int steps = test::is_recurrent(test::lower_words(stem + layers)) ? 3 : 1;
    EXPECT_TRUE(test::has_true_gradients(test::training_network(stem + layers, 3, steps), 2))
        << layers;
  }
}

TEST(LayerGradients, EveryTypeIsChecked) {
  std::set<std::string> checked{"net"};
  for (const char* const layers : layer_cases) {
    for (const Layer& layer : test::lower_words(stem + layers).network.layers) {
      checked.insert(layer.type);
    }
  }
  for (const darknet::SectionType& type : darknet::all_section_types()) {
    EXPECT_THAT(checked, testing::Contains(type.name));
  }
}

TEST(LayerGradients, EveryActivationAgreesWithFiniteDifferences) {
  for (const std::string_view name :
       split("linear leaky relu relie ramp elu selu logistic loggy tanh hardtan lhtan plse stair "
             "swish mish hard_mish relu6 gelu revleaky normalize_channels "
             "normalize_channels_softmax normalize_channels_softmax_maxval h_swish h_sigmoid",
             ' ')) {
    // Widened first, to reach every piece of the function.
    const std::string words = fmt::format(
        "{0}[upsample] stride=1 scale=8 [conv] filters=3 activation={1} [conv] filters=3 "
        "batch_normalize=1 activation={1}",
        stem, name);
    EXPECT_TRUE(test::has_true_gradients(test::training_network(words), 2)) << name;
  }
}

}  // namespace
}  // namespace gloam::debug
