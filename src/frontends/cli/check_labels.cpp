#include "frontends/cli/check_labels.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "core/base/file.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "frontends/cli/console.h"
#include "frontends/cli/model_arguments.h"
#include "tools/audit/audit.h"
#include "tools/project/project.h"
#include "tools/report/report.h"

namespace gloam::cli {
namespace {

constexpr int suspects_json_version = 1;
constexpr std::size_t most_suspect_rows = 20;

/// In the working folder, unless that is within the user's data set. Then it is beside that.
std::filesystem::path default_page(const std::filesystem::path& data) {
  namespace fs = std::filesystem;
  constexpr std::string_view name = "suspect_labels.html";
  const std::optional<fs::path> folder = validate::folder_of_data_set(data);
  if (!folder) return name;
  const fs::path working = fs::current_path();
  const bool is_within = std::ranges::mismatch(*folder, working).in1 == folder->end();
  return is_within ? (folder->parent_path() / name).lexically_relative(working) : fs::path(name);
}

Json suspect_box_json(const std::optional<Box>& box) {
  if (!box) return nullptr;
  const auto rounded = [](double pixels) { return std::round(pixels * 10) / 10; };
  return {{"left", rounded(box->left)},
          {"top", rounded(box->top)},
          {"width", rounded(box->width)},
          {"height", rounded(box->height)}};
}

void print_ranking_json(const audit::Ranking& ranking, const std::filesystem::path& page) {
  Json suspects = Json::array();
  for (const Suspect& one : ranking.suspects) {
    const bool has_label = one.kind != SuspectKind::missing;
    const bool has_found = one.kind != SuspectKind::nothing_seen;
    suspects.push_back({{"kind", audit::word_for(one.kind)},
                        {"score", shortest(one.score)},
                        {"image", one.image.string()},
                        {"label", has_label ? Json(one.label) : Json()},
                        {"label_box", suspect_box_json(one.label_box)},
                        {"found", has_found ? Json(one.found) : Json()},
                        {"found_box", suspect_box_json(one.found_box)},
                        {"found_score", has_found ? Json(shortest(one.found_score)) : Json()}});
  }
  fmt::print("{}\n", printable(to_text({{"version", suspects_json_version},
                                        {"images", ranking.coverage.scored},
                                        {"listed_images", ranking.coverage.listed()},
                                        {"labels", ranking.labels},
                                        {"confirmed", ranking.confirmed},
                                        {"page", page.string()},
                                        {"suspects", suspects}})));
}

void print_ranking(const audit::Ranking& ranking) {
  const std::span suspects(ranking.suspects);
  fmt::print("{}. It finds {}.\n", ranking.summary(), counted(std::ssize(suspects), "suspect"));
  if (suspects.empty()) return;
  fmt::print("\nrank  score  image\n");
  for (std::size_t index = 0; index < std::min(suspects.size(), most_suspect_rows); ++index) {
    const Suspect& one = suspects[index];
    const std::string whole = one.image;
    const std::string near = one.image.lexically_proximate(std::filesystem::current_path());
    fmt::print("{:>4}  {:>5.2f}  {}\n", index + 1, one.score,
               printable(fmt::format("{}: {}", near.size() < whole.size() ? near : whole,
                                     audit::describe(one))));
  }
  if (suspects.size() <= most_suspect_rows) return;
  fmt::print("and {} more, which --json lists\n", suspects.size() - most_suspect_rows);
}

}  // namespace

LabelCheck::LabelCheck(CommandLine& line) : line_(line), loading_{.on_warning = print_warning} {
  line.path("page", page_, "With --model, the page of suspects (default: suspect_labels.html)");
  line.choice(
      "layout", {std::begin(project::format_words), std::end(project::format_words)},
      [this](std::size_t index) { layout_ = project::format_words[index]; },
      "With --model, which labels to read in a folder (default: tell from the files)");
  line.path("names", names_, "With --model, class names in place of its own");
  declare_loading(line, loading_);
  declare_run_options(line, run_);
}

bool LabelCheck::takes(const std::string& model, std::span<const std::string> words) {
  using engine::ModelPart;
  const auto part_of_word = [](const std::string& word) {
    return engine::part_of_model(portable_path(word));
  };
  std::vector<std::string> others;
  for (const std::string& word : words) {
    if (weights_.empty() && part_of_word(word) == ModelPart::weights) {
      weights_ = word;
    } else {
      others.push_back(word);
    }
  }
  if (!model.empty() && others.size() == 1 && part_of_word(others.front()) == ModelPart::none &&
      (part_of_word(model) != ModelPart::cfg || !weights_.empty())) {
    model_ = model;
    data_ = others.front();
    line_.refuse_beside("sheet", "model");
    return true;
  }
  for (const std::string_view flag :
       words_in("page layout size preprocessing anchors backend precision tune")) {
    if (!line_.has(flag)) continue;
    line_.cannot_honour(
        fmt::format("--{}", flag),
        "it is for checking labels with a trained model: gloam check DATA --model MODEL");
  }
  return false;
}

int LabelCheck::run(bool as_json) {
  const std::filesystem::path data = portable_path(data_);
  const engine::ModelFiles files =
      engine::find_model(model_, weights_, find_settings(engine::WeightsNeed::required));
  loading_.names.file = names_;
  const SharedModel model = engine::load_model(files, loading_);
  if (model->classes.are_numbers) warn_of_numbered_classes(model->file);
  engine::Session session(model, run_);

  std::filesystem::path page = portable_path(page_);
  std::optional<ProgressBar> bar;
  validate::Request request{data, {.on_warning = print_warning, .layout = layout_}};
  request.on_start = [&](std::size_t images) {
    if (page.empty()) page = default_page(data);
    report::prepare_suspects(page);
    bar.emplace(images);
  };
  request.options.on_progress = [&](std::size_t done, std::size_t /*total*/) { bar->show(done); };
  const audit::Ranking ranking = audit::rank_labels(session, request);
  bar.reset();

  as_json ? print_ranking_json(ranking, page) : print_ranking(ranking);
  flush_output();
  report::write(page, files.weights.filename(), data, ranking, print_warning);
  print_note(fmt::format("The suspects are shown in {}", page.string()));
  if (ranking.coverage.skipped == 0) return 0;
  print_error(ranking.shortfall());
  return failure_status;
}

}  // namespace gloam::cli
