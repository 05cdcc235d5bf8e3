// The working of a [region], [yolo] or [Gaussian_yolo] layer.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "engine/decode.h"
#include "tools/explain/figures.h"
#include "tools/explain/study.h"

namespace gloam::explain {
namespace {

using engine::Place;
using engine::RelativeBox;
using train::HeadWorking;

/// The text works through no more labels than this. The JSON has them all.
constexpr int most_labels_shown = 4;

std::array<float, 4> numbers_of(const RelativeBox& box) {
  return {box.x, box.y, box.width, box.height};
}

std::string spelt(const std::array<float, 4>& box) {
  return fmt::format("x {}, y {}, w {}, h {}", number(box[0]), number(box[1]), number(box[2]),
                     number(box[3]));
}

class HeadStudy {
 public:
  HeadStudy(Study& study, const Head& head)
      : study_(study),
        page_(study.page),
        head_(head),
        grid_(study.graph()[head.input].shape),
        anchors_(static_cast<int>(head.anchors.size())),
        is_region_(head.kind == Head::Kind::region),
        coder_(head, grid_),
        input_(study.network().input_shape()),
        seen_(study.options().seen.value_or(study.subject().model().seen)),
        raw_(grid_.sample_size(), head.new_coords ? 0.5F : 0) {}

  void write() {
    write_layout();
    const int samples =
        study_.has_input() ? grid_.n
                           : std::max(study_.subject().shape().n, study_.net().integer("batch", 1));
    const std::vector<int> at = study_.position({{"sample", samples},
                                                 {"anchor", anchors_},
                                                 {"entry", head_.entries()},
                                                 {"row", grid_.h},
                                                 {"column", grid_.w}});
    place_ = {at[3], at[4], at[1]};
    write_index(at[0], at[2]);
    if (study_.has_input()) read_values(at[0], at[2]);
    write_box();
    if (!study_.options().labels.empty()) write_loss();
    find_hazards();
    draw();
  }

 private:
  View raw() {
    return {Layout::channels_last({1, grid_.c, grid_.h, grid_.w}, grid_.c), raw_.data()};
  }
  const float* entries_of(const Place& place) {
    return raw().pixel(0, place.row, place.column) + place.anchor * head_.entries();
  }
  RelativeBox prediction(const Place& place) {
    return coder_.box(coder_.coordinates(entries_of(place)), place);
  }

  /// An anchor as the cfg gives it: in cells for [region], and otherwise in pixels.
  std::array<float, 2> as_in_cfg(const Head::Anchor& anchor) const {
    const Shape& unit = is_region_ ? grid_ : input_;
    return {anchor.width * static_cast<float>(unit.w), anchor.height * static_cast<float>(unit.h)};
  }

  std::string name_of_entry(int entry) const {
    const int stride = head_.coordinate_stride();
    if (entry < 4 * stride) {
      return fmt::format("{}{}", "xywh"[entry / stride], entry % stride == 0 ? "" : " uncertainty");
    }
    if (entry < head_.coords) return fmt::format("mask {}", entry - 4);
    return entry == head_.coords ? "objectness" : fmt::format("class {}", entry - head_.coords - 1);
  }

  void write_layout() {
    page_.heading("Layout");
    page_.fact("entries", head_.entries(), "{} coordinates + 1 objectness + {} = {} for each box",
               head_.coords, counted(head_.classes, "class"), head_.entries());
    const std::int64_t boxes = std::int64_t{anchors_} * grid_.h * grid_.w;
    page_.fact("boxes", boxes, "{} × {} × {} cells = {}", counted(anchors_, "anchor"), grid_.h,
               grid_.w, boxes);
    Json sizes = Json::array();
    std::vector<std::string> shown;
    for (const Head::Anchor& anchor : head_.anchors) {
      const auto size = as_in_cfg(anchor);
      sizes.push_back(json_of(size));
      if (shown.size() < 12) shown.push_back(number(size[0]) + "x" + number(size[1]));
    }
    page_.fact("anchors", sizes, "{}{}, in {}", fmt::join(shown, ", "),
               std::ssize(shown) < anchors_ ? " and more" : "",
               is_region_ ? "cells" : "pixels of the network's input");
  }

  void write_index(int sample, int entry) {
    const Layout planar = Layout::planar(grid_);
    const int channel = place_.anchor * head_.entries() + entry;
    const std::int64_t cell = place_.row * planar.h_stride + place_.column;
    const std::int64_t index = sample * planar.n_stride + channel * planar.c_stride + cell;
    page_.fact("entry", name_of_entry(entry), "{}, in channel {} × {} + {} = {}",
               name_of_entry(entry), place_.anchor, head_.entries(), entry, channel);
    page_.fact("cell", cell, "{} × {} + {} = {}", place_.row, grid_.w, place_.column, cell);
    page_.fact("index", index, "(({} × {} + {}) × {} + {}) × {} + {} = {}", sample, anchors_,
               place_.anchor, head_.entries(), entry, planar.c_stride, cell, index);
    interleaved_index_ = sample * planar.n_stride + cell * grid_.c + channel;
  }

  void read_values(int sample, int entry) {
    const std::vector<Tensor> values = study_.values_of({head_.input, study_.layer().output});
    const View mine = raw();
    copy_tensor(ConstView{Layout::planar(mine.shape), plane_of(values[0], sample, 0).data}, mine);
    const auto activated = [&](int index) {
      return values[1].view()(sample, place_.anchor * head_.entries() + index, place_.row,
                              place_.column);
    };
    const float before = entries_of(place_)[entry];
    page_.fact("value", {{"raw", json_of(before)}, {"activated", json_of(activated(entry))}},
               "{} raw, and {} in the output", number(before), number(activated(entry)));
    const float objectness = activated(head_.coords);
    page_.fact("objectness", json_of(objectness), "{}", number(objectness));
    int best = head_.coords + 1;
    for (int index = best; index < head_.entries(); ++index) {
      if (activated(index) > activated(best)) best = index;
    }
    page_.fact("best_class",
               {{"class", best - head_.coords - 1}, {"probability", json_of(activated(best))}},
               "{}, with {}", name_of_entry(best), number(activated(best)));
  }

  void write_box() {
    page_.heading(study_.has_input()
                      ? "Its box"
                      : fmt::format("Its box, where without an input every entry is {}", raw_[0]));
    const float* const entries = entries_of(place_);
    const int stride = head_.coordinate_stride();
    const std::array given{entries[0], entries[stride], entries[2 * stride], entries[3 * stride]};
    page_.fact("raw_box", json_of(given), "{}", spelt(given));

    const engine::Coordinates values = coder_.coordinates(entries);
    const std::string offset = fmt::format(
        head_.scale_xy == 1 ? fmt::runtime("{1}") : fmt::runtime("{0} × {1} - {2}"),
        number(head_.scale_xy), head_.new_coords ? "t" : "σ(t)", number((head_.scale_xy - 1) / 2));
    page_.line("decoding", fmt::format("an entry t becomes {} for x and y, and {} for w and h",
                                       offset, head_.new_coords ? "4t²" : "exp(t)"));
    const RelativeBox box = prediction(place_);
    const auto anchor = as_in_cfg(head_.anchors[place_.anchor]);
    const Shape& unit = is_region_ ? grid_ : input_;
    const auto centre = [&](char name, int cell, float within, int cells, float result) {
      return fmt::format("{} = ({} + {}) / {}{} = {}", name, cell, number(within), cells,
                         head_.point_shift == 0 ? "" : ", moved from its corner,", number(result));
    };
    const auto size = [&](char name, int axis, int extent, float result) {
      return fmt::format("{} = {} × {} / {} = {}", name, number(coder_.growth(values[2 + axis])),
                         number(anchor[axis]), extent, number(result));
    };
    page_.fact("box_in_network", json_of(numbers_of(box)), "{}, {}",
               centre('x', place_.column, values[0], grid_.w, box.x),
               centre('y', place_.row, values[1], grid_.h, box.y));
    page_.line("", size('w', 0, unit.w, box.width) + ", " + size('h', 1, unit.h, box.height));

    RelativeBox corrected = box;
    Size pixels{input_.w, input_.h};
    if (const std::optional<Image>& image = study_.subject().image()) {
      const engine::Framing framing = study_.subject().framing(*image);
      corrected = framing.to_image(box, input_);
      pixels = {image->width, image->height};
      page_.fact("box_in_image", json_of(numbers_of(corrected)), "{}, since the image {} {}x{}",
                 spelt(numbers_of(corrected)),
                 framing.fit == Fit::stretch ? "was stretched to" : "lies in a letterbox at",
                 framing.width, framing.height);
    }
    const auto width = static_cast<float>(pixels.width);
    const auto height = static_cast<float>(pixels.height);
    const std::array scaled{corrected.x * width, corrected.y * height, corrected.width * width,
                            corrected.height * height};
    page_.fact("box_in_pixels", json_of(scaled), "{}, of {}x{}", spelt(scaled), pixels.width,
               pixels.height);
  }

  void write_loss() {
    objects_ = study_.subject().read_labels(study_.options().labels);
    const darknet::Model& model = study_.subject().model();
    for (const auto& loss : train::make_losses(model.cfg, model.conventions, study_.network())) {
      if (loss->site().layer != study_.index()) continue;
      working_ = loss->working(raw(), objects_, {seen_}, place_);
    }
    if (working_.passes.empty()) {
      objects_.clear();
      return page_.heading(model.cfg.layers[study_.index()].flag("onlyforward")
                               ? "This head has onlyforward=1, so it has no loss"
                               : "This head has task_aligned=1, so its loss depends on the other "
                                 "heads too; `gloam visualize` shows which boxes learn a label");
    }
    page_.set("seen", seen_);
    page_.set("labels", Json::array());
    page_.heading(fmt::format("The loss, for {} and after {} seen",
                              counted(std::ssize(objects_), "label"),
                              counted(static_cast<std::int64_t>(seen_), "image")));
    page_.remark(
        fmt::format("Pass 1 goes through every box, and pass 2 through the labels. The last δ goes "
                    "to the layer before{}.",
                    is_region_ ? ", through the derivative of each logistic" : ""));
    for (int label = 0; label < std::ssize(objects_); ++label) {
      page_.append("labels", describe_label(label), label < most_labels_shown);
    }
    if (std::ssize(objects_) > most_labels_shown) {
      page_.heading(fmt::format("The JSON has the other {} too",
                                counted(std::ssize(objects_) - most_labels_shown, "label")));
    }
    const auto has_shown_it = [&](const HeadWorking::Choice& choice) {
      return !choice.boxes.empty() && choice.boxes.front() == place_;
    };
    Page box;
    box.heading(fmt::format("The box at anchor {}, row {}, column {}", place_.anchor, place_.row,
                            place_.column));
    describe_deltas(box, place_, std::nullopt);
    page_.merge(box, std::ranges::none_of(std::views::take(working_.choices, most_labels_shown),
                                          has_shown_it));
  }

  Page describe_label(int label) {
    const train::Object& object = objects_[label];
    const HeadWorking::Choice& choice = working_.choices[label];
    const Place cell = coder_.place_of(object.box);
    Page page;
    page.heading(fmt::format("Label {}, of class {}", label, object.class_id));
    page.set("class", object.class_id);
    page.fact("box_in_network", json_of(numbers_of(object.box)), "{}",
              spelt(numbers_of(object.box)));
    page.fact("cell", {{"row", cell.row}, {"column", cell.column}},
              "row {} from {} × {}, column {} from {} × {}", cell.row,
              number(object.box.y + head_.point_shift * object.box.height), grid_.h, cell.column,
              number(object.box.x + head_.point_shift * object.box.width), grid_.w);

    Json rows = Json::array();
    for (int index = 0; index < std::ssize(choice.ious); ++index) {
      const auto size = as_in_cfg((is_region_ ? head_.anchors : head_.all_anchors)[index]);
      const auto own = static_cast<int>(
          is_region_ ? index : std::ranges::find(head_.mask, index) - head_.mask.begin());
      rows.push_back({{"anchor", own < anchors_ ? Json(own) : Json("elsewhere")},
                      {"width", json_of(size[0])},
                      {"height", json_of(size[1])},
                      {"iou", json_of(choice.ious[index])},
                      {"chosen", std::ranges::count(choice.boxes, own, &Place::anchor) > 0}});
    }
    const bool by_prediction = is_region_ && !study_.section().flag("bias_match");
    page.table("anchors",
               by_prediction ? "Without bias_match, each IoU is with the predicted size, centred."
                             : "Each IoU is with the anchor's size, centred.",
               rows);

    page.set("boxes", Json::array());
    if (choice.boxes.empty()) page.remark("The best anchor is another head's.");
    for (const Place& place : choice.boxes) {
      Page box;
      const engine::Coordinates targets = coder_.encode(object.box, place);
      box.set("anchor", place.anchor);
      box.fact("targets", json_of(targets), "{}, for anchor {}", spelt(targets), place.anchor);
      describe_deltas(box, place, object.class_id);
      page.append("boxes", box, &place - choice.boxes.data() < 3);
    }
    return page;
  }

  const HeadWorking::Stage& stage_of(int pass, const Place& place) const {
    return *std::ranges::find(working_.passes[pass], place,
                              [](const auto& stage) { return stage.assignment.place; });
  }

  /// The entry's target and the option that set it, or two nulls.
  Json rule_for(const HeadWorking::Stage& stage, int entry) const {
    const int stride = head_.coordinate_stride();
    const bool is_box = entry < 4 * stride && entry % stride == 0;
    const HeadWorking::Rule& rule = is_box ? stage.box : stage.objectness;
    if ((!is_box && entry != head_.coords) || rule.option.empty()) return Json::array({{}, {}});
    return Json::array({json_of(rule.targets[is_box ? entry / stride : 0]), rule.option});
  }

  void describe_deltas(Page& page, const Place& place, std::optional<int> class_id) const {
    constexpr std::string_view roles[] = {"negative", "ignored", "positive"};
    const HeadWorking::Stage& first = stage_of(0, place);
    const HeadWorking::Stage& second = stage_of(1, place);
    const HeadWorking::Stage& last = stage_of(2, place);
    const std::string_view role = roles[static_cast<int>(last.assignment.role)];
    page.fact("role", role, "{}, with the objectness {} and a best IoU of {} with any label", role,
              number(last.assignment.objectness), number(last.assignment.best_iou));
    page.set("best_iou", json_of(last.assignment.best_iou));

    // Of many classes, only the label's.
    constexpr int most_classes = 4;
    Json rows = Json::array();
    for (int entry = 0; entry < head_.entries(); ++entry) {
      const int of_class = entry - head_.coords - 1;
      if (of_class >= 0 && head_.classes > most_classes && of_class != class_id) continue;
      const Json one = rule_for(first, entry);
      const Json two = rule_for(second, entry);
      rows.push_back({{"entry", name_of_entry(entry)},
                      {"target_1", one[0]},
                      {"set_by_1", one[1]},
                      {"delta_1", json_of(first.delta[entry])},
                      {"target_2", two[0]},
                      {"set_by_2", two[1]},
                      {"delta_2", json_of(second.delta[entry])},
                      {"last_delta", json_of(last.delta[entry])}});
    }
    if (class_id && study_.section().flag("objectness_smooth")) {
      page.remark("With objectness_smooth, pass 2 keeps an objectness δ that pass 1 has set.");
    }
    page.table("deltas",
               "For passes 1 and 2: the target, the option that set it, and δ afterwards.", rows);
  }

  bool has_shared_box() const {
    std::set<std::array<int, 3>> taken;
    for (const HeadWorking::Choice& choice : working_.choices) {
      for (const auto& [row, column, anchor] : choice.boxes) {
        if (!taken.insert({row, column, anchor}).second) return true;
      }
    }
    return false;
  }

  void find_region_hazards() {
    using enum Dialect;
    const darknet::Section& section = study_.section();
    study_.hazard(
        "REGION-1", alexeyab,
        "AlexeyAB's fork interleaves this layer's output, so there this entry's index is {}.",
        interleaved_index_);
    if (seen_ < train::region_prior_samples) {
      study_.hazard("REGION-8", automatic,
                    "Until {} images are seen, the prior pulls every box towards its anchor.",
                    train::region_prior_samples);
    }
    if (!objects_.empty()) {
      study_.hazard("REGION-9", automatic,
                    "pjreddie's fork multiplies a box's δ by 2 - w × h, and AlexeyAB's does not.");
    }
    if (section.flag("rescore") && head_.background) {
      study_.hazard("REGION-10", automatic, "background overrides rescore, which has no effect.");
    }
    if (constexpr int slots = 30;
        std::ssize(objects_) > slots || section.integer("max", 0) > slots) {
      study_.hazard("REGION-12", pjreddie,
                    "pjreddie's fork stops after {} labels, whatever max says.", slots);
    }
    if (head_.tree) {
      study_.hazard("REGION-16", automatic,
                    "A label with a class and no box trains only the classes of one box.");
    }
    if (head_.coords > 4) {
      study_.hazard(
          "REGION-17", pjreddie,
          "pjreddie's fork cuts mask_scale to a whole number, and reads the masks' targets "
          "one place too late.");
    }
    if (!study_.options().labels.empty() && objects_.empty()) {
      study_.hazard("REGION-18", automatic,
                    "With no label, Darknet's log divides by 0 and shows NaN.");
    }
    study_.hazard("REGION-19", pjreddie,
                  "On a CPU, pjreddie's fork sends no δ back from this layer, so nothing learns.");
    if (section.flag("random")) {
      study_.hazard("REGION-24", automatic,
                    "random=1 changes the grid, and anchors stay in cells, so their share of the "
                    "image changes.");
    }
    if (!section.find("anchors")) {
      study_.hazard("REGION-25", automatic, "Without anchors, each is silently 0.5 x 0.5.");
    }
    if (head_.tree) {
      study_.hazard("REGION-30", automatic,
                    "Darknet decodes a tree in place, so a second call gives other scores.");
    }
    if (head_.tree && section.find("map")) {
      study_.hazard("REGION-31", automatic,
                    "Darknet reads 200 entries of the map, whatever its length.");
    }
  }

  void find_hazards() {
    using enum Dialect;
    study_.manual = "docs/layers/region.md";
    if (is_region_) find_region_hazards();
    if (!is_region_) study_.scope = "Only the hazards that it shares with [region] are checked.";
    if (has_shared_box()) {
      study_.hazard(
          "REGION-11", is_region_ ? automatic : pjreddie,
          "Two labels take the same box, and {}the later one overwrites the δ of the other.",
          is_region_ ? "" : "in pjreddie's fork ");
    }
    if (study_.net().integer("batch", 1) / std::max(study_.net().integer("subdivisions", 1), 1) ==
        2) {
      study_.hazard("REGION-29", pjreddie,
                    "With a mini-batch of 2, pjreddie's fork detects as if the second image were a "
                    "mirror of the first.");
    }
    const auto number_of = [](const Hazard& hazard) {
      return parse_number(hazard.id.substr(hazard.id.find('-') + 1));
    };
    std::ranges::sort(study_.hazards, {}, number_of);
  }

  /// The first label that this head learns, or else the position.
  void draw() {
    HeadFigure figure{.grid = grid_, .cell = place_};
    for (std::size_t label = 0; label < objects_.size(); ++label) {
      const std::vector<Place>& boxes = working_.choices[label].boxes;
      if (!figure.is_chosen && !boxes.empty()) {
        figure.cell = boxes.front();
        figure.is_chosen = true;
      }
      figure.labels.push_back(objects_[label].box);
    }
    figure.anchors = head_.anchors;
    figure.prediction = prediction(figure.cell);
    study_.figure = draw_head(figure);
  }

  Study& study_;
  Page& page_;
  const Head& head_;
  Shape grid_;
  int anchors_;
  bool is_region_;
  engine::BoxCoder coder_;
  Shape input_;
  std::uint64_t seen_;
  std::vector<float> raw_;  ///< One sample of the head's input, channels last.
  Place place_;
  std::int64_t interleaved_index_ = 0;
  std::vector<train::Object> objects_;
  HeadWorking working_;
};

}  // namespace

void explain_head(Study& study, const Head& head) {
  HeadStudy(study, head).write();
}

}  // namespace gloam::explain
