#include "train/checks/checks.h"

#include <algorithm>
#include <utility>

#include "darknet/data_files.h"
#include "darknet/lower.h"
#include "darknet/schema.h"

namespace gloam::checking {
namespace {

using darknet::Section;

/// One reader is not called more often than this.
constexpr int most_removed_lines = 100;

bool is_head(const Section& section) {
  constexpr std::string_view heads[] = {"yolo", "Gaussian_yolo", "region", "detection",
                                        "anchor_free"};
  return std::ranges::count(heads, section.name()) > 0;
}

darknet::Cfg known_sections(darknet::Cfg cfg) {
  std::erase_if(cfg.layers, [](const Section& section) {
    return std::ranges::count(darknet::all_section_types(), section.name(),
                              &darknet::SectionType::name) == 0;
  });
  return cfg;
}

std::optional<Shape> checked_input(const darknet::Cfg& cfg, Diagnostics& diagnostics) {
  if (cfg.net.where().line == 0) return std::nullopt;
  std::optional<Shape> input;
  if (diagnostics.attempt([&] { input = input_shape(cfg); }) || cfg.net.find("inputs")) {
    return input;
  }
  for (const std::string_view key : {"width", "height", "channels"}) {
    diagnostics.attempt([&] { cfg.net.integer(key, 1, darknet::positive); });
  }
  return std::nullopt;
}

darknet::Cfg read_cfg_with_recovery(const std::filesystem::path& path, Diagnostics& diagnostics) {
  darknet::Cfg cfg = darknet::parse_cfg_with_recovery(darknet::read_cfg_text(path), diagnostics);
  for (const Diagnostic& error : std::exchange(cfg.training_errors, {})) diagnostics.report(error);
  return cfg;
}

}  // namespace

Draft::Draft(const std::filesystem::path& cfg, Dialect dialect, std::optional<int> weights_revision,
             Diagnostics& diagnostics)
    : model_{read_cfg_with_recovery(cfg, diagnostics)},
      is_detector_(std::ranges::any_of(model_.cfg.layers, is_head)) {
  darknet::Conventions& conventions = model_.conventions;
  conventions.fork = choose_dialect(dialect, known_sections(model_.cfg), weights_revision);
  conventions.batchnorm_lacks_shift = conventions.fork.is_explicitly(Dialect::pjreddie);
  lower_layers(diagnostics);
  if (is_whole_) return;
  // At other sizes the layers would only fail again.
  for (Section& section : model_.cfg.layers) {
    if (is_head(section)) section.remove("random");
  }
}

void Draft::lower_layers(Diagnostics& diagnostics) {
  const std::optional<Shape> input = checked_input(model_.cfg, diagnostics);
  has_input_size_ = input.has_value();
  const auto lower_draft = [&](Diagnostics& found) {
    darknet::RecoveredNetwork recovered =
        lower_with_recovery(model_.cfg, input, model_.conventions, found);
    model_.network = std::move(recovered.network);
    is_whole_ = !recovered.has_placeholders && found.error_count() == 0;
    return !recovered.has_placeholders;
  };
  Diagnostics as_written;
  if (lower_draft(as_written) && !is_whole_) {
    // With the right `filters`, the weights and the data can still be checked against the cfg.
    give_heads_their_filters();
    Diagnostics as_corrected;
    lower_draft(as_corrected);
  }
  if (is_whole_) {
    diagnostics.attempt([&] { as_written.throw_if_errors(); });
  } else {
    diagnostics.merge(as_written);
  }
}

void Draft::give_heads_their_filters() {
  for (const Head& head : model_.network.heads) {
    if (head.layer == 0 || head.kind == Head::Kind::detection) continue;
    Section& before = model_.cfg.layers[head.layer - 1];
    if (before.name() != "convolutional") continue;
    before.set("filters", std::to_string(head.input_channels()));
  }
}

void Draft::read_with_recovery(const std::function<void()>& read, Diagnostics& diagnostics) {
  for (int removed = 0; removed < most_removed_lines; ++removed) {
    try {
      return read();
    } catch (const Error& error) {
      // For example, `policy=steps` needs `steps`, which was malformed and is gone.
      const Diagnostic& first = error.diagnostics().front();
      if (std::ranges::find_first_of(first.keys, removed_net_keys_) == first.keys.end()) {
        diagnostics.report(error);
      }
      if (!remove_option_at(first.where)) return;
    }
  }
}

bool Draft::remove_option_at(const Location& where) {
  const auto remove_from = [&](Section& section) {
    const auto option = std::ranges::find(section.options(), where.line, &darknet::Option::line);
    if (where.file != section.where().file || option == section.options().end()) return false;
    const std::string key = option->key;
    if (key == "anchors") return false;  // or the head would be said to have none
    if (&section == &net()) removed_net_keys_.push_back(key);
    section.remove(key);
    return true;
  };
  return remove_from(model_.cfg.net) || std::ranges::any_of(model_.cfg.layers, remove_from);
}

bool Draft::has_lost(std::string_view key) const {
  return net().where().line == 0 || std::ranges::count(removed_net_keys_, key) > 0;
}

}  // namespace gloam::checking
