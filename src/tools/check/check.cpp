#include "tools/check/check.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/runtime/settings.h"
#include "darknet/data_files.h"
#include "darknet/model_search.h"
#include "engine/model_files.h"
#include "tools/check/review.h"

namespace gloam::checking {
namespace {

/// By its extension, or else by what it holds. Weights go by many names.
std::filesystem::path& place_for(const std::string& file, Request& request) {
  if (std::error_code absent; std::filesystem::is_directory(file, absent)) {
    fail(
        "{} is a folder; give a .data file and a cfg, which `gloam init` makes for labelled "
        "images, or to look for wrong labels add --model MODEL",
        file);
  }
  const std::string name = to_lower(file);
  if (name.ends_with(".data")) return request.data;
  if (name.ends_with(".cfg") || name.ends_with(".onnx")) return request.cfg;
  if (name.ends_with(".weights")) return request.weights;
  darknet::FileKind kind{};
  try {
    kind = darknet::kind_of(TextFile::read(portable_path(file), "text"));
  } catch (const Error&) {
    return request.weights;
  }
  if (kind == darknet::FileKind::data) return request.data;
  if (kind == darknet::FileKind::cfg) return request.cfg;
  if (kind == darknet::FileKind::empty) return request.weights;
  fail("{} looks like {}; give the .data file that names it instead", file, describe(kind));
}

/// A folder that holds no part of a model is left to `place_for`, which says what to do with it.
bool is_whole_model(const std::filesystem::path& word) {
  if (engine::catalogue_entry_for(word)) return true;
  std::error_code absent;
  return std::filesystem::is_directory(word, absent) &&
         darknet::kind_of_folder(word) != darknet::FolderKind::other;
}

/// Supplies the files that the request lacks.
void add_model(const std::filesystem::path& model, const engine::FetchOptions& fetch,
               Request& request) {
  const auto tell = [&](const std::string& note) {
    if (fetch.on_note) fetch.on_note(note);
  };
  // It is the project's own cfg that the user edits, and not the copy that its weights have.
  if (const auto project = darknet::TrainingProject::in(model)) {
    if (request.data.empty()) {
      request.data = project->data;
      request.project = model;
    }
    if (request.cfg.empty()) request.cfg = project->cfg;
    if (!request.weights.empty()) return;
    request.are_weights_found = darknet::kind_of_folder(model) == darknet::FolderKind::model;
    request.weights =
        request.are_weights_found ? darknet::weights_in_folder(model) : project->backbone;
    if (!request.are_weights_found) {
      tell("This project has no trained weights yet; train it with: " +
           project->training_command());
    }
    return;
  }
  const engine::ModelFiles files = engine::find_model(
      model, request.weights, {.weights = engine::WeightsNeed::optional, .fetch = fetch});
  if (request.cfg.empty()) request.cfg = files.cfg;
  request.are_weights_found = request.weights.empty();
  request.weights = files.weights;
}

void sort_problems(std::vector<Diagnostic>& problems) {
  std::ranges::stable_sort(problems, {}, &Diagnostic::severity);
  std::map<std::string, std::size_t> ranks;
  for (const Diagnostic& problem : problems) ranks.try_emplace(problem.where.file, ranks.size());
  std::ranges::stable_sort(problems, {}, [&](const Diagnostic& problem) {
    // What is said of a whole file sums up its lines.
    const int line = problem.where.line > 0 ? problem.where.line : std::numeric_limits<int>::max();
    return std::tuple(problem.severity, ranks.at(problem.where.file), line);
  });
}

std::string describe_model(const Draft& draft) {
  const Network& network = draft.model().network;
  const std::string input = to_string(network.input_shape());
  if (!draft.is_detector() && !draft.is_classifier()) {
    return fmt::format("a network of {} layers, for an input of {}", network.layers.size(), input);
  }
  return fmt::format("a {} of {} class{}, with {} layers, for an input of {}",
                     draft.is_detector() ? "detector" : "classifier", network.classes(),
                     network.classes() == 1 ? "" : "es", network.layers.size(), input);
}

class Inspection {
 public:
  explicit Inspection(const Request& request) : request_(request) {}

  Report run() && {
    if (!request_.data.empty()) {
      read(request_.data,
           [&](Diagnostics& found) { data_ = darknet::read_data_file(request_.data, found); });
    }
    std::optional<int> revision;
    if (!request_.weights.empty()) {
      read(request_.weights,
           [&](Diagnostics& found) { revision = check_weights_header(request_.weights, found); });
    }
    if (!request_.cfg.empty()) inspect_cfg(revision);
    if (revision) inspect_weights();
    if (draft_ && draft_->is_whole() && !has_warned_of_layers_) {
      diagnostics_.attempt(
          [&] { load_structure(draft_->model().cfg, request_.dialect, diagnostics_); });
    }
    if (data_) inspect_data(*data_);
    report_.problems = diagnostics_.kept();
    sort_problems(report_.problems);
    return std::move(report_);
  }

 private:
  bool is_for_training() const { return data_ && data_->find("train"); }

  void note(const std::filesystem::path& file, std::string_view text) {
    report_.notes.push_back(locate({file.string()}, text));
  }

  /// An error without a location, such as that the file cannot be opened, is put down to the file.
  void read(const std::filesystem::path& file, const std::function<void(Diagnostics&)>& reader) {
    Diagnostics found = Diagnostics::within(diagnostics_);
    found.attempt([&] { reader(found); });
    if (found.error_count() == 0) return;
    diagnostics_.report(with_location(Error(found.kept()), {file.string()}));
  }

  void inspect_cfg(std::optional<int> revision) {
    read(request_.cfg, [&](Diagnostics& found) {
      draft_.emplace(request_.cfg, request_.dialect, revision, found);
    });
    if (!draft_) return;
    check_training_options(*draft_, diagnostics_);
    warn_of_unused_options(*draft_, diagnostics_);
    if (is_for_training()) {
      batching_ = check_trainable(*draft_, draft_->is_detector(), diagnostics_);
    }
    if (draft_->is_whole()) {
      note(request_.cfg, describe_model(*draft_));
    } else {
      note(request_.cfg, "shapes that depend on a faulty line were not checked");
    }
  }

  void inspect_weights() {
    if (draft_ && draft_->is_whole()) {
      has_warned_of_layers_ = true;
      read(request_.weights, [&](Diagnostics&) { load_weights(draft_->model()); });
      return;
    }
    check_weights_alone(request_.weights, diagnostics_);
    note(request_.weights, request_.cfg.empty()
                               ? "give the cfg too, to check that these weights fit it"
                               : "not compared with the cfg; fix that, and check again");
  }

  void load_weights(const darknet::Model& structure) {
    darknet::WeightsFile file(request_.weights);
    const bool fits = file.fits(structure.network);
    const std::optional<int> end = fits ? std::nullopt : file.end_of_backbone(structure.network);
    // That a backbone lacks layers is no cause for a warning here.
    Diagnostics unsaid;
    has_warned_of_layers_ = !end;
    const darknet::Model model =
        end || is_for_training()
            ? load_to_train(structure.cfg, std::move(file), request_.dialect, 0,
                            end ? unsaid : diagnostics_)
            : load_model(structure.cfg, std::move(file), request_.dialect, diagnostics_);
    if (end) {
      note(request_.weights,
           fmt::format("a backbone, only for training; layers from {} on start afresh", *end));
    } else if (fits) {
      note(request_.weights,
           fmt::format("all of the cfg's weights, trained on {} samples", model.seen));
    }
    if (!batching_ || request_.are_weights_found) return;
    try {
      require_iterations_left(model, *batching_, request_.weights);
    } catch (const Error& error) {
      // They may have been given to be scored.
      diagnostics_.warn(error);
    }
  }

  void inspect_data(const darknet::Section& data) {
    if (is_for_training()) {
      const darknet::Option* const backup = data.find("backup");
      const std::filesystem::path in_project =
          request_.project / plain_path(backup ? backup->value : "backup");
      check_backups(data, request_.project.empty() ? "" : in_project, true, diagnostics_);
      // Only for its warning. A list that is missing is reported below.
      Diagnostics found = Diagnostics::within(diagnostics_);
      found.attempt([&] { data::validation_list_file(data, "", found); });
    } else if (!data.find("valid")) {
      diagnostics_.warn(
          data.where(),
          "there is no list of images, so this serves only to name classes; to train, "
          "add lines such as train = train.txt and valid = valid.txt");
    }
    const Draft* const draft = draft_ ? &*draft_ : nullptr;
    const DataSet set = check_data_set(data, draft, threads_, diagnostics_);
    const std::optional<data::DetectionSet>& shown = set.training ? set.training : set.validation;
    if (!shown) return;
    report_.review = review_data_set(set, data, draft, threads_, diagnostics_);
    if (set.lacks_labels) note(request_.data, "the counts leave out the labels that are wrong");
    if (set.has_boxes && request_.cfg.empty()) {
      note(request_.data, "give the cfg too, to check the boxes against its size and anchors");
    }
    if (request_.contact_sheet.empty() || shown->objects.empty()) return;
    try {
      report_.contact_sheet =
          save_as_new(request_.contact_sheet, draw_contact_sheet(*shown, set.names, diagnostics_));
    } catch (const Error& error) {
      diagnostics_.warn({request_.contact_sheet.string()},
                        "there is no contact sheet: {}; name another file with --sheet",
                        error.what());
    }
  }

  const Request& request_;
  const int threads_ = runtime::thread_count(request_.threads);
  Diagnostics diagnostics_;
  std::optional<darknet::Section> data_;
  std::optional<Draft> draft_;
  std::optional<train::Batching> batching_;
  /// Whether the warnings of lowering the cfg have been given.
  bool has_warned_of_layers_ = false;
  Report report_;
};

}  // namespace

void Request::add_file(const std::string& file) {
  if (file.empty()) fail("one of the files has an empty name");
  std::filesystem::path& place = place_for(file, *this);
  if (!place.empty()) {
    fail("{} and {} seem to be of one kind; check them one at a time", place.string(), file);
  }
  place = portable_path(file);
}

void Request::add_files(std::span<const std::string> words, const engine::FetchOptions& fetch) {
  std::filesystem::path model;
  for (const std::string& word : words) {
    const std::filesystem::path path = portable_path(word);
    if (is_whole_model(path)) {
      if (!model.empty()) {
        fail("{} and {} are two models; check them one at a time", model.string(), word);
      }
      model = path;
      continue;
    }
    // Any other file that is missing is one of the problems to report.
    const bool is_file_name = word.empty() || darknet::has_weights_name(path) ||
                              to_lower(word).ends_with(".data") || to_lower(word).ends_with(".cfg");
    if (!is_file_name && !is_present(path)) engine::fail_no_such_model(path);
    add_file(word);
  }
  if (!model.empty()) return add_model(model, fetch, *this);
  if (cfg.empty() && is_present(weights)) cfg = darknet::cfg_of_weights(weights);
}

Report check_files(const Request& request) {
  return Inspection(request).run();
}

}  // namespace gloam::checking
