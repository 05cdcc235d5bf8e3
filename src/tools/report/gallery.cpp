#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/base/text.h"
#include "engine/crops.h"
#include "media/image/drawing.h"
#include "media/image/images.h"
#include "tools/report/image_card.html.h"
#include "tools/report/sections.h"

namespace gloam::report {
namespace {

using score::TestImage;
using score::TestSet;

constexpr std::size_t most_images = 12;
/// Of each kind in one image. An untrained network makes thousands.
constexpr std::size_t most_drawn_boxes = 200;
constexpr double frame_width = 400;
constexpr double frame_height = 300;

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t start = 0; start < bytes.size(); start += 3) {
    const std::string_view group = bytes.substr(start, 3);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      bits = bits << 8 | (i < group.size() ? static_cast<std::uint8_t>(group[i]) : 0);
    }
    for (std::size_t i = 0; i < 4; ++i) {
      text += i <= group.size() ? digits[bits >> (18 - 6 * i) & 63] : '=';
    }
  }
  return text;
}

/// Boxes over an image that is centred in its frame. A label that would cover another is left to
/// its box's tooltip.
class BoxOverlay {
 public:
  explicit BoxOverlay(const TestImage& image) {
    const double scale = std::min(frame_width / image.width, frame_height / image.height);
    const double across = (frame_width - scale * image.width) / 2;
    const double down = (frame_height - scale * image.height) / 2;
    area_ = {across, down, frame_width - across, frame_height - down};
  }

  void add(std::string_view kind, const engine::RelativeBox& box, const std::string& text,
           bool is_labelled) {
    const auto x = [&](double at) { return area_.left + std::clamp(at, 0.0, 1.0) * area_.width(); };
    const auto y = [&](double at) { return area_.top + std::clamp(at, 0.0, 1.0) * area_.height(); };
    const media::Rect bounds{x(box.x - box.width / 2), y(box.y - box.height / 2),
                             x(box.x + box.width / 2), y(box.y + box.height / 2)};
    boxes_ += fmt::format(R"(<rect class="box {}" {}><title>{}</title></rect>)", kind,
                          attributes(bounds), text);
    if (is_labelled) add_label(kind, bounds, text);
  }

  std::string svg(std::string_view jpeg) const {
    return fmt::format(R"(<svg viewBox="0 0 {:g} {:g}"><image {} preserveAspectRatio="none" )"
                       R"(href="data:image/jpeg;base64,{}"/>{}{}</svg>)",
                       frame_width, frame_height, attributes(area_), base64(jpeg), boxes_, labels_);
  }

 private:
  static std::string attributes(const media::Rect& rect) {
    return fmt::format(R"(x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}")", rect.left,
                       rect.top, std::max(rect.width(), 0.0), std::max(rect.height(), 0.0));
  }

  void add_label(std::string_view kind, const media::Rect& bounds, const std::string& text) {
    constexpr double line = 13;
    const double width =
        7.6 * static_cast<double>(text.size());  // a guess, since the browser picks the font
    const double left = std::max(2.0, std::min(bounds.left, frame_width - width));
    const double top = bounds.top > line ? bounds.top - line : bounds.top + 2;
    const media::Rect place{left, top, left + width, top + line};
    const auto covers = [&](const media::Rect& other) {
      return intersection(place, other).area() > 0;
    };
    if (std::ranges::any_of(taken_, covers)) return;
    taken_.push_back(place);
    labels_ += fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", kind, left,
                           top + 10, text);
  }

  media::Rect area_;
  std::vector<media::Rect> taken_;
  std::string boxes_;
  std::string labels_;
};

template <class Box>
std::span<const Box> drawn(const std::vector<Box>& boxes) {
  return std::span(boxes).first(std::min(boxes.size(), most_drawn_boxes));
}

std::string image_card(const TestImage& image, const score::ImageOutcome& outcome,
                       const TestSet& set) {
  const auto name = [&](int class_id) { return escaped(set.classes.names[class_id], 24); };
  const auto caption = [&](const score::ScoredBox& detection) {
    return fmt::format("{} {:.0f}%", name(detection.class_id), 100 * detection.score);
  };
  BoxOverlay overlay(image);
  for (const auto& one : drawn(outcome.true_positives)) {
    overlay.add("hit", one.box, caption(one), false);
  }
  for (const auto& one : drawn(outcome.false_negatives)) {
    overlay.add("miss", one.box, name(one.class_id), true);
  }
  for (const auto& one : drawn(outcome.false_positives)) {
    overlay.add("alarm", one.box, caption(one), true);
  }

  const Image pixels = media::read_reduced_image(image.path, {400, 300}, set.image_options);
  return fmt::format(
      embedded::image_card_html,
      fmt::arg("image", overlay.svg(media::encode_image(pixels, ".jpg"))),
      fmt::arg("path", escaped(image.path, 4096)),
      fmt::arg("name", escaped(std::filesystem::path(image.path).filename())),
      fmt::arg("missed", outcome.false_negatives.size()),
      fmt::arg("false_positives", counted(std::ssize(outcome.false_positives), "false positive")),
      fmt::arg("found", outcome.true_positives.size()));
}

/// The suspect's boxes with some of their surroundings, in the frame's shape if the image allows.
Box crop_around(const Suspect& suspect, Size image) {
  const auto width = static_cast<float>(image.width);
  const auto height = static_cast<float>(image.height);
  if (!suspect.label_box && !suspect.found_box) return {0, 0, width, height};
  const Box one = suspect.label_box ? *suspect.label_box : *suspect.found_box;
  const Box other = suspect.found_box.value_or(one);
  const float left = std::min(one.left, other.left);
  const float top = std::min(one.top, other.top);
  const float across = std::max(one.left + one.width, other.left + other.width) - left;
  const float down = std::max(one.top + one.height, other.top + other.height) - top;

  constexpr float margin = 1.8F;
  constexpr float least_width = 100;
  constexpr auto shape = static_cast<float>(frame_width / frame_height);
  const float wanted = std::max({margin * across, margin * down * shape, least_width});
  Box crop{0, 0, std::min(wanted, width), std::min(wanted / shape, height)};
  crop.left = std::clamp(left + (across - crop.width) / 2, 0.0F, width - crop.width);
  crop.top = std::clamp(top + (down - crop.height) / 2, 0.0F, height - crop.height);
  return crop;
}

std::string suspect_svg(const Suspect& suspect, const audit::Ranking& ranking) {
  const media::ImageHeader header = media::inspect_image(suspect.image, ranking.image_options);
  const Box wanted = crop_around(suspect, {header.width, header.height});
  const double zoom = std::min({frame_width / wanted.width, frame_height / wanted.height, 1.0});
  const Image pixels =
      media::read_reduced_image(suspect.image,
                                {static_cast<int>(std::ceil(header.width * zoom)),
                                 static_cast<int>(std::ceil(header.height * zoom))},
                                ranking.image_options);
  const float across = static_cast<float>(pixels.width) / static_cast<float>(header.width);
  const float down = static_cast<float>(pixels.height) / static_cast<float>(header.height);
  const Box cut{std::round(wanted.left * across), std::round(wanted.top * down),
                wanted.width * across, wanted.height * down};
  const Image crop = engine::crop_box(pixels, cut);

  BoxOverlay overlay({.width = crop.width, .height = crop.height});
  const auto within_crop = [&](const Box& box) {
    const auto width = static_cast<float>(crop.width);
    const auto height = static_cast<float>(crop.height);
    return engine::RelativeBox{((box.left + box.width / 2) * across - cut.left) / width,
                               ((box.top + box.height / 2) * down - cut.top) / height,
                               box.width * across / width, box.height * down / height};
  };
  if (const auto others = ranking.boxes.find(suspect.image); others != ranking.boxes.end()) {
    for (const Box& box : drawn(others->second)) {
      const engine::RelativeBox place = within_crop(box);
      if (box == suspect.label_box || iou(place, {0.5F, 0.5F, 1, 1}) == 0) continue;
      overlay.add("other", place, "Another label", false);
    }
  }
  if (suspect.found_box) {
    overlay.add("alarm", within_crop(*suspect.found_box), escaped(suspect.found, 24),
                !suspect.label_box);
  }
  if (suspect.label_box) {
    overlay.add("miss", within_crop(*suspect.label_box), escaped(suspect.label, 24), true);
  }
  return overlay.svg(media::encode_image(crop, ".jpg"));
}

/// `name` and `path` are the user's text, and the others are HTML.
std::string captioned(const std::string& svg, const std::string& path, const std::string& name,
                      const std::string& caption) {
  return fmt::format(
      R"(<figure class="card">{}<figcaption><div class="title" title="{}"><span>{}</span></div>)"
      "<small>{}</small></figcaption></figure>",
      svg, escaped(path, 4096), escaped(name), caption);
}

}  // namespace

std::string worst_images(const TestSet& set, const score::ScoreOptions& options,
                         Diagnostics& warnings) {
  const std::vector<std::size_t> worst = images_with_most_errors(set.images, options, most_images);
  if (worst.empty()) return "<p>No image has a miss or a false positive.</p>";
  std::string cards;
  for (const std::size_t index : worst) {
    const TestImage& image = set.images[index];
    try {
      cards += image_card(image, outcome_of(image, options), set);
    } catch (const Error& error) {
      warnings.warn({}, "the report lacks the image {}: {}", image.path, error.what());
    }
  }
  return fmt::format(R"({}{}{}<div class="grid gallery">{}</div>)", legend_key("miss", "Missed"),
                     legend_key("alarm", "False positive"), legend_key("hit", "Found"), cards);
}

std::string worst_images(const validate::ClassifierResult& result, Diagnostics& warnings) {
  std::vector<const validate::Answer*> wrong;
  for (const validate::Answer& answer : result.answers) {
    if (answer.predicted != answer.truth) wrong.push_back(&answer);
  }
  if (wrong.empty()) return "<p>Every answer is right.</p>";
  std::ranges::stable_sort(wrong, std::greater{}, &validate::Answer::score);
  wrong.resize(std::min(wrong.size(), most_images));
  std::string cards;
  for (const validate::Answer* const answer : wrong) {
    try {
      const Image pixels =
          media::read_reduced_image(answer->path, {400, 300}, result.image_options);
      cards += captioned(
          BoxOverlay({.width = pixels.width, .height = pixels.height})
              .svg(media::encode_image(pixels, ".jpg")),
          answer->path, std::filesystem::path(answer->path).filename(),
          fmt::format("{} taken for {}, with {:.0f}%", escaped(result.names[answer->truth], 40),
                      escaped(result.names[answer->predicted], 40), 100 * answer->score));
    } catch (const Error& error) {
      warnings.warn({}, "the report lacks the image {}: {}", answer->path, error.what());
    }
  }
  return fmt::format(R"(<div class="grid gallery">{}</div>)", cards);
}

std::string suspect_cards(const audit::Ranking& ranking, std::size_t count, Diagnostics& warnings) {
  std::string cards;
  for (std::size_t index = 0; index < count; ++index) {
    const Suspect& suspect = ranking.suspects[index];
    try {
      cards +=
          captioned(suspect_svg(suspect, ranking), suspect.image,
                    fmt::format("{}. {}", index + 1, suspect.image.filename().string()),
                    fmt::format("{:.2f} · {}", suspect.score, escaped(audit::describe(suspect))));
    } catch (const Error& error) {
      warnings.warn({}, "the page lacks the image {}: {}", suspect.image.string(), error.what());
    }
  }
  const std::string legend = ranking.boxes.empty() ? ""
                                                   : legend_key("miss", "The label") +
                                                         legend_key("alarm", "The model") +
                                                         legend_key("other", "Other labels");
  return fmt::format(R"({}<div class="grid gallery suspects">{}</div>)", legend, cards);
}

}  // namespace gloam::report
