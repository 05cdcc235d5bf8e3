#include "darknet/schema.h"

#include <algorithm>
#include <vector>

#include "core/base/text.h"
#include "darknet/layers/layers.h"

namespace gloam::darknet {
namespace {

constexpr Dialect alexeyab = Dialect::alexeyab;
constexpr Dialect pjreddie = Dialect::pjreddie;

constexpr Vocabulary net_keys{
    .both =
        "width height channels inputs batch subdivisions time_steps max_batches learning_rate "
        "momentum decay adam B1 B2 eps policy burn_in power step scale steps scales gamma angle "
        "aspect saturation exposure hue min_crop max_crop sample_range fit resampling placement "
        "crop_fraction pad_value bgr pixel_mean pixel_std logits zoom window least_visible "
        "rolling_rate",
    .alexeyab =
        "learning_rate_min sgdr_cycle sgdr_mult flip blur gaussian_noise mixup cutmix mosaic "
        "mosaic_bound letter_box label_smooth_eps resize_step track augment_speed "
        "sequential_subdivisions seq_scales contrastive contrastive_jit_flip contrastive_color "
        "unsupervised ema_alpha loss_scale dynamic_minibatch try_fix_nan adversarial_lr "
        "weights_reject_freq equidistant_point badlabels_rejection_percentage "
        "num_sigmas_reject_badlabels optimized_memory workspace_size_limit_MB use_cuda_graph "
        "max_chart_loss show_receptive_field attention",
    .pjreddie = "min_ratio max_ratio center random clip notruth"};

constexpr Vocabulary convolutional_keys{
    .both =
        "filters size stride pad padding groups batch_normalize activation binary xnor flipped dot",
    .alexeyab =
        "stride_x stride_y dilation share_index antialiasing bin_output cbn coordconv "
        "assisted_excitation grad_centr reverse sway rotate stretch stretch_sway angle stream "
        "wait_stream"};

constexpr Vocabulary crnn_keys{
    .both = "activation batch_normalize shortcut",
    .alexeyab = "output hidden size stride pad padding dilation groups xnor",
    .pjreddie = "output_filters hidden_filters"};

constexpr Vocabulary conv_lstm_keys{
    .both =
        "output size stride pad padding dilation groups activation batch_normalize xnor peephole "
        "bottleneck shortcut lstm_activation state_constrain time_normalizer"};

constexpr Vocabulary yolo_keys{
    .both =
        "classes num mask anchors max jitter ignore_thresh truth_thresh random map task_aligned "
        "box_gain class_gain objectness_gain",
    .alexeyab =
        "scale_x_y new_coords nms_kind beta_nms iou_thresh iou_thresh_kind iou_loss iou_normalizer "
        "obj_normalizer cls_normalizer delta_normalizer max_delta objectness_smooth "
        "label_smooth_eps focal_loss counters_per_class resize show_details embedding_layer "
        "track_history_size sim_thresh dets_for_track dets_for_show track_ciou_norm"};

constexpr Vocabulary anchor_free_keys{
    "classes boxes bins objectness top_k jitter resize random box_gain bins_gain class_gain "
    "objectness_gain"};

constexpr Vocabulary gaussian_yolo_keys{
    "classes num mask anchors max jitter ignore_thresh truth_thresh random map scale_x_y nms_kind "
    "beta_nms iou_thresh iou_thresh_kind iou_loss iou_normalizer obj_normalizer cls_normalizer "
    "uc_normalizer delta_normalizer max_delta objectness_smooth label_smooth_eps "
    "counters_per_class resize show_details yolo_point"};

constexpr Vocabulary detection_keys{
    .both =
        "classes coords num side softmax sqrt rescore forced random jitter coord_scale "
        "object_scale noobject_scale class_scale reorg max",
    .alexeyab = "resize"};

constexpr Vocabulary region_keys{
    .both =
        "classes coords num anchors softmax tree map thresh rescore bias_match coord_scale "
        "object_scale noobject_scale class_scale mask_scale jitter random max log sqrt absolute",
    .alexeyab = "classfix focal_loss resize",
    .pjreddie = "background"};

constexpr SectionType section_types[] = {
    {"net", "network", nullptr, net_keys},
    {"convolutional", "conv", lower_convolutional, convolutional_keys},
    {"connected", "conn", lower_connected, {"output batch_normalize activation"}},
    {"deconvolutional",
     "deconv",
     lower_deconvolutional,
     {"filters size stride pad padding batch_normalize activation"},
     pjreddie},
    {"local", "", lower_local, {"filters size stride pad activation"}},
    {"implicit", "", lower_implicit, {"filters atoms mean std"}, alexeyab},
    {"rnn", "", lower_rnn, {"output hidden activation batch_normalize shortcut", "logistic"}},
    {"crnn", "", lower_crnn, crnn_keys},
    {"gru", "", lower_gru, {"output batch_normalize", "", "tanh"}},
    {"lstm", "", lower_lstm, {"output batch_normalize"}},
    {"conv_lstm", "", lower_conv_lstm, conv_lstm_keys, alexeyab},
    {"history", "", lower_history, {"history_size"}, alexeyab},
    {"batchnorm", "", lower_batchnorm},
    {"normalization", "lrn", lower_normalization, {"size alpha beta kappa"}},
    {"l2norm", "", lower_l2norm, {}, pjreddie},
    {"attention", "", lower_attention, {"heads key_channels areas"}},
    {"maxpool",
     "max",
     lower_maxpool,
     {"size stride padding",
      "stride_x stride_y maxpool_depth out_channels antialiasing maxpool_zero_nonmax"}},
    {"local_avgpool",
     "local_avg",
     lower_local_avgpool,
     {"size stride padding stride_x stride_y"},
     alexeyab},
    {"avgpool", "avg", lower_avgpool},
    {"route", "", lower_route, {"layers channel_range", "groups group_id stream wait_stream"}},
    {"shortcut",
     "",
     lower_shortcut,
     {"from activation", "weights_type weights_normalization", "alpha beta"}},
    {"scale_channels", "", lower_scale_channels, {"from activation scale_wh"}, alexeyab},
    {"sam", "", lower_sam, {"from activation"}, alexeyab},
    {"upsample", "", lower_upsample, {"stride scale"}},
    {"reorg", "", lower_reorg, {"stride reverse", "", "flatten extra"}},
    {"reorg3d", "", lower_reorg3d, {"stride reverse"}, alexeyab},
    {"activation", "", lower_activation, {"activation"}},
    {"logistic", "", lower_logistic, {}, pjreddie},
    {"softmax", "soft", lower_softmax, {"groups temperature tree spatial noloss"}},
    {"dropout",
     "",
     lower_dropout,
     {"probability", "dropblock dropblock_size_abs dropblock_size_rel"}},
    {"crop",
     "",
     lower_crop,
     {"crop_height crop_width flip angle saturation exposure shift noadjust"}},
    {"cost", "", lower_identity, {"type scale ratio", "", "noobj thresh"}},
    {"empty", "silence", lower_identity, {}, alexeyab},
    {"yolo", "", lower_yolo, yolo_keys},
    {"region", "", lower_region, region_keys},
    {"Gaussian_yolo", "", lower_gaussian_yolo, gaussian_yolo_keys, alexeyab},
    {"detection", "", lower_detection, detection_keys},
    {"anchor_free", "", lower_anchor_free, anchor_free_keys},
    {"contrastive",
     "",
     lower_contrastive,
     {"yolo_layer classes temperature cls_normalizer max_delta contrastive_neg_max"},
     alexeyab},
    {"iseg", "", lower_iseg, {"classes ids"}, pjreddie},
};

/// Sections of PyTorch's ports of Darknet, and of forks for one model.
constexpr std::string_view foreign_sections[] = {"select",
                                                 "select_channels",
                                                 "route_lhalf",
                                                 "implicit_add",
                                                 "implicit_mul",
                                                 "implicit_cat",
                                                 "shift_channels",
                                                 "control_channels",
                                                 "alternate_channels",
                                                 "jde",
                                                 "reorg2d",
                                                 "spatialmaxpool",
                                                 "depthwise",
                                                 "depthwise_convolutional",
                                                 "deformableconvolutional",
                                                 "channel_shuffle",
                                                 "shuffle_channel",
                                                 "channel_slice",
                                                 "se",
                                                 "focus",
                                                 "inception",
                                                 "batchnorm2d",
                                                 "yolo4",
                                                 "yolor"};

bool is_foreign(std::string_view name) {
  return std::ranges::any_of(foreign_sections,
                             [&](std::string_view known) { return known == to_lower(name); });
}

}  // namespace

std::span<const SectionType> all_section_types() {
  return section_types;
}

const SectionType& section_type(std::string_view name, const Location& where) {
  for (const SectionType& type : section_types) {
    if (name == type.name || (name == type.alias && !name.empty())) return type;
  }
  if (const SectionType* const meant = likely_section_type(name)) {
    fail_at(where, "unknown section [{}]; did you mean [{}]?", excerpt(name), meant->name);
  }
  fail_at(where,
          "unknown section [{}]{} to another tool's dialect; gloam runs the layers of Darknet, so "
          "use the tool that this cfg was written for",
          excerpt(name), is_foreign(name) ? ", which belongs" : ", which may belong");
}

const SectionType* likely_section_type(std::string_view unknown) {
  if (is_foreign(unknown)) return nullptr;
  std::vector<std::string_view> names;
  for (const SectionType& type : section_types) {
    names.push_back(type.name);
    if (!type.alias.empty()) names.push_back(type.alias);
  }
  const std::optional<std::string_view> meant = likely_meant(unknown, names);
  return meant ? &section_type(*meant) : nullptr;
}

}  // namespace gloam::darknet
