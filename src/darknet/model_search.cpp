#include "darknet/model_search.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "core/base/file.h"
#include "core/base/text.h"
#include "darknet/data_files.h"
#include "darknet/model.h"
#include "darknet/names.h"
#include "darknet/run_record.h"
#include "darknet/same_bytes.h"
#include "darknet/weights.h"

namespace gloam::darknet {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

bool has_ending(const fs::path& path, std::string_view extension) {
  return to_lower(path.extension().native()) == extension;
}

/// Where ".conv." starts in a name such as a.conv.29 or a.conv.weights.
std::size_t backbone_mark(const fs::path& path) {
  if (!has_ending(path.stem(), ".conv")) return std::string::npos;
  const std::string ending = path.extension().string().substr(1);
  const bool is_backbone = ending == "weights" || parse_number(ending);
  return is_backbone ? path.stem().stem().native().size() : std::string::npos;
}

bool is_backbone_name(const fs::path& path) {
  return backbone_mark(path) != std::string::npos;
}

/// The parent of a bare file name is empty, which the system does not take for the working folder.
fs::path or_here(const fs::path& folder) {
  return folder.empty() ? "." : folder;
}

fs::path folder_above(const fs::path& folder) {
  return (folder / "..").lexically_normal();
}

bool is_same_place(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return fs::equivalent(or_here(one), or_here(other), absent);
}

Paths without_copies(const Paths& files) {
  Paths distinct;
  for (const fs::path& file : files) {
    const auto is_copy = [&](const fs::path& kept) { return have_same_bytes(kept, file); };
    if (std::ranges::none_of(distinct, is_copy)) distinct.push_back(file);
  }
  return distinct;
}

/// The one file among the candidates, apart from its copies. `problem` starts the error.
fs::path only_one(const Paths& candidates, const fs::path& subject, std::string_view problem) {
  constexpr std::size_t most_listed = 20;
  const Paths distinct = without_copies(candidates);
  if (distinct.size() <= 1) return distinct.empty() ? fs::path() : distinct.front();
  std::string list;
  for (std::size_t i = 0; i < std::min(distinct.size(), most_listed); ++i) {
    list += (i == 0 ? "" : ", ") + distinct[i].string();
  }
  if (distinct.size() > most_listed) {
    list += fmt::format(" and {} more", distinct.size() - most_listed);
  }
  fail_at({subject.string()}, "{}: {}", problem, list);
}

template <class Keep>
Paths those_of(Paths files, const Keep& keep) {
  std::erase_if(files, [&](const fs::path& file) { return !keep(file); });
  return files;
}

/// The same, unless that leaves nothing.
template <class Keep>
Paths preferring(const Paths& files, const Keep& keep) {
  if (files.size() <= 1) return files;
  const Paths kept = those_of(files, keep);
  return kept.empty() ? files : kept;
}

void add_paths(Paths& files, const Paths& more) {
  files.insert(files.end(), more.begin(), more.end());
}

/// Training names its checkpoints after the cfg's name up to its first dot.
bool gives_name(const fs::path& cfg, const std::string& run) {
  const std::string name = cfg.filename();
  return cfg.stem() == run || name.substr(0, name.find('.', 1)) == run;
}

/// A file that cannot be read is merely not the one that is looked for.
template <class Read>
auto if_readable(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const InputIsOutput&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Section> data_in(const fs::path& file) {
  Diagnostics ignored;
  return if_readable([&] { return read_data_file(file, ignored); });
}

/// A path of a .data file, which is taken to be in a project's folder, wherever the user is.
fs::path named_by(const Section& data, std::string_view key, const fs::path& project) {
  const Option* const option = data.find(key);
  return option ? (project / plain_path(option->value)).lexically_normal() : fs::path();
}

/// The file with this role in the record of the run that wrote the weights.
fs::path recorded(const fs::path& weights, const std::string& run, std::string_view role) {
  const std::optional<RunRecord> record = RunRecord::read(weights.parent_path(), run);
  return record ? record->find(weights.parent_path(), role) : fs::path();
}

/// Reads each folder and each cfg once.
class Search {
 public:
  /// Sorted, and without hidden files, such as those that macOS adds to an archive.
  Paths files_in(const fs::path& folder, std::string_view extension) {
    return those_of(listing(folder),
                    [&](const fs::path& file) { return has_ending(file, extension); });
  }

  Paths backbones_in(const fs::path& folder) { return those_of(listing(folder), is_backbone_name); }

  const std::optional<Network>& network_of(const fs::path& cfg) {
    const auto [entry, is_new] = networks_.try_emplace(cfg);
    if (is_new) {
      entry->second = if_readable([&] {
        Diagnostics ignored;
        return load_structure(read_cfg(cfg, ignored), Dialect::automatic, ignored).network;
      });
    }
    return entry->second;
  }

  bool fit(const fs::path& cfg, const fs::path& weights) {
    const std::optional<Network>& network = network_of(cfg);
    return network &&
           if_readable([&] { return WeightsFile(weights).fits(*network); }).value_or(false);
  }

  /// "obj" for obj_best.weights, but not "resnet" for resnet_50.weights beside resnet_50.cfg.
  static std::string run_of(const fs::path& weights) {
    const std::string stem = model_stem(weights);
    const bool has_own_cfg = is_present(weights.parent_path() / (stem + ".cfg"));
    return has_own_cfg ? stem : run_name_in(stem).value_or(stem);
  }

  /// The cfgs that a record or a name ties to the weights, from the nearest place that has any.
  Paths named_cfgs(const fs::path& weights, const fs::path& project) {
    const fs::path folder = weights.parent_path();
    const std::string stem = model_stem(weights);
    const std::string run = run_of(weights);
    if (const fs::path cfg = recorded(weights, run, "cfg"); !cfg.empty()) return {cfg};

    const auto in = [&](const fs::path& place) {
      const Paths named = those_of(files_in(place, ".cfg"), [&](const fs::path& cfg) {
        return cfg.stem() == stem || gives_name(cfg, run);
      });
      // Weights that no training named, such as yolo-1.weights, are not those of yolo-1.1.cfg.
      return run == stem && !is_checkpoint(weights)
                 ? those_of(named, [&](const fs::path& cfg) { return cfg.stem() == stem; })
                 : named;
    };
    Paths found = in(folder);
    if (found.empty()) {
      fs::path above = folder_above(folder);
      if (folder.filename().native().starts_with("earlier-run-")) {
        // The copy in the backup folder is that of a later run.
        const fs::path later = recorded(above / weights.filename(), run, "cfg");
        found = those_of(in(above), [&](const fs::path& cfg) {
          return later.empty() || !is_same_place(cfg, later);
        });
        above = folder_above(above);
      }
      for (const fs::path& place : {folder / "cfg", above, above / "cfg"}) {
        add_paths(found, in(place));
      }
      if (!project.empty()) add_paths(found, in(project));
    }
    return preferring(found, [&](const fs::path& cfg) { return fit(cfg, weights); });
  }

  /// Failing those, the cfgs beside the weights that need exactly as many values as they have.
  Paths cfgs_of(const fs::path& weights, const fs::path& project) {
    if (Paths named = named_cfgs(weights, project); !named.empty()) return named;
    Paths near = files_in(weights.parent_path(), ".cfg");
    if (!project.empty()) add_paths(near, files_in(project, ".cfg"));
    return those_of(near, [&](const fs::path& cfg) { return fit(cfg, weights); });
  }

  /// The folder's weights, without those for which the same run has better ones.
  Paths choice_weights_in(const fs::path& folder) {
    const Paths all = those_of(listing(folder), [](const fs::path& file) {
      return (has_ending(file, ".weights") || has_ending(file, ".backup")) &&
             !is_backbone_name(file);
    });
    std::map<std::string, Rank> best;
    for (const fs::path& weights : all) {
      const Rank rank = rank_of(weights);
      const auto entry = best.try_emplace(run_of(weights), rank).first;
      entry->second = std::min(entry->second, rank);
    }
    return those_of(all, [&](const fs::path& weights) {
      const Rank rank = rank_of(weights);
      return rank == Rank::untrained_here || rank == best.at(run_of(weights));
    });
  }

  /// Those in the project's folder and its usual subfolders, and those of its cfgs in the backup
  /// folders of its .data files, which other projects may share.
  Paths weights_of_project(const fs::path& folder, const Paths& cfgs) {
    Paths places{folder, folder / "backup", folder / "weights"};
    Paths found;
    for (const fs::path& place : places) add_paths(found, choice_weights_in(place));
    for (const fs::path& file : files_in(folder, ".data")) {
      const std::optional<Section> data = data_in(file);
      const fs::path backup = data ? named_by(*data, "backup", folder) : fs::path();
      const auto is_backup = [&](const fs::path& place) { return is_same_place(place, backup); };
      if (backup.empty() || std::ranges::any_of(places, is_backup)) continue;
      places.push_back(backup);
      add_paths(found, those_of(choice_weights_in(backup), [&](const fs::path& weights) {
                  return std::ranges::any_of(
                      cfgs, [&](const fs::path& cfg) { return gives_name(cfg, run_of(weights)); });
                }));
    }
    return found;
  }

  /// The weights that the folder could stand for, whether or not they have a cfg.
  Paths models_in(const fs::path& folder) {
    Paths found = weights_of_project(folder, files_in(folder, ".cfg"));
    const Paths data_files = files_in(folder, ".data");
    if (data_files.empty()) return found;
    // A project may also hold the model that its training starts from.
    if (!is_present(folder / project_marker)) return preferring(found, is_checkpoint);
    const auto is_own = [&](const fs::path& weights) {
      return is_checkpoint(weights) ||
             std::ranges::count(data_files, weights.stem(), &fs::path::stem) > 0;
    };
    return preferring(those_of(found, is_own), is_checkpoint);
  }

  Paths own_cfgs_in(const fs::path& folder) {
    const Paths data_files = files_in(folder, ".data");
    return preferring(files_in(folder, ".cfg"), [&](const fs::path& cfg) {
      return std::ranges::count(data_files, cfg.stem(), &fs::path::stem) > 0;
    });
  }

  static bool is_checkpoint(const fs::path& weights) {
    return rank_of(weights) != Rank::untrained_here;
  }

 private:
  enum class Rank { best, final, last, other_checkpoint, untrained_here };

  static Rank rank_of(const fs::path& weights) {
    const std::string stem = model_stem(weights);
    if (has_ending(weights, ".backup")) return Rank::last;
    if (run_of(weights) == stem) {
      // pjreddie's classifiers end with NAME.weights.
      const bool was_trained = is_present(fs::path(weights) += ".state") ||
                               is_present(fs::path(weights).replace_extension(".backup"));
      return was_trained ? Rank::final : Rank::untrained_here;
    }
    if (stem.ends_with("_best")) return Rank::best;
    if (stem.ends_with("_final")) return Rank::final;
    return stem.ends_with("_last") ? Rank::last : Rank::other_checkpoint;
  }

  /// Only what could be part of a model, since the folder may also hold a million images.
  const Paths& listing(const fs::path& folder) {
    const auto [entry, is_new] = listings_.try_emplace(folder);
    Paths& files = entry->second;
    if (!is_new) return files;
    std::error_code error;
    for (fs::directory_iterator item(or_here(folder), error), end; !error && item != end;
         item.increment(error)) {
      const fs::path name = item->path().filename();
      const bool is_part =
          has_weights_name(name) || has_ending(name, ".cfg") || has_ending(name, ".data");
      if (std::error_code absent;
          is_part && !name.native().starts_with('.') && item->is_regular_file(absent)) {
        files.push_back(folder == "." ? name : folder / name);
      }
    }
    std::ranges::sort(files);
    return files;
  }

  std::map<fs::path, Paths> listings_;
  std::map<fs::path, std::optional<Network>> networks_;
};

fs::path recorded_names(const fs::path& weights) {
  return weights.empty() ? fs::path() : recorded(weights, Search::run_of(weights), "names");
}

/// Darknet's own training leaves no names with the weights, but the .data file ties the two.
fs::path names_of_data_file(const fs::path& cfg, const fs::path& weights) {
  Search search;
  const fs::path beside = cfg.parent_path();
  const fs::path project = beside.filename() == "cfg" ? folder_above(beside) : beside;
  Paths found;
  for (const fs::path& place : {project, project / "cfg", project / "data"}) {
    for (const fs::path& file : search.files_in(place, ".data")) {
      const std::optional<Section> data = data_in(file);
      const std::optional<Network>& network = search.network_of(cfg);
      if (!data || !network ||
          if_readable([&] { return data->integer("classes", 0); }) != network->classes()) {
        continue;
      }
      const fs::path backup = named_by(*data, "backup", project);
      const bool is_backed_up = !backup.empty() && is_same_place(backup, weights.parent_path());
      if (file.stem() != cfg.stem() && !(is_backed_up && Search::is_checkpoint(weights))) continue;
      const bool has_labels_only = network->heads.empty() && !data->find("names");
      const fs::path names = named_by(*data, has_labels_only ? "labels" : "names", project);
      if (is_present(names)) found.push_back(names);
    }
  }
  // An error would leave no way to run the model, since this search precedes the user's names.
  found = without_copies(found);
  return found.size() == 1 ? found.front() : fs::path();
}

}  // namespace

bool has_weights_name(const fs::path& path) {
  const fs::path name = has_ending(path, ".previous") ? path.stem() : path.filename();
  return has_ending(name, ".weights") || has_ending(name, ".backup") || is_backbone_name(name);
}

std::string model_stem(const fs::path& path) {
  const fs::path name = has_ending(path, ".previous") ? path.stem() : path.filename();
  if (is_backbone_name(name)) return name.native().substr(0, backbone_mark(name));
  return name.stem();
}

fs::path cfg_of_weights(const fs::path& weights, const fs::path& project) {
  Search search;
  Paths found = search.cfgs_of(weights, project);
  if (std::error_code error; found.empty() && fs::is_symlink(weights, error)) {
    found = search.cfgs_of(fs::canonical(weights, error), project);
  }
  return only_one(found, weights, "several cfgs could be these weights' own; give one of them too");
}

fs::path weights_of_cfg(const fs::path& cfg) {
  Search search;
  const fs::path folder = cfg.parent_path();
  Paths near = search.weights_of_project(folder, {cfg});
  if (folder.filename() == "cfg") {
    add_paths(near, search.weights_of_project(folder_above(folder), {cfg}));
  }
  const auto fits = [&](const fs::path& weights) { return search.fit(cfg, weights); };
  Paths found = those_of(near, [&](const fs::path& weights) {
    return model_stem(weights) == cfg.stem() ||
           (Search::is_checkpoint(weights) && gives_name(cfg, Search::run_of(weights)));
  });
  if (found.empty()) {
    found = those_of(near, [&](const fs::path& weights) {
      return search.named_cfgs(weights, {}).empty() && fits(weights);
    });
  }
  return only_one(preferring(found, fits), cfg,
                  "several weights could be this cfg's own; give one of them too");
}

fs::path weights_in_folder(const fs::path& folder) {
  Search search;
  const auto has_cfg = [&](const fs::path& weights) {
    return !search.cfgs_of(weights, folder).empty();
  };
  return only_one(preferring(search.models_in(folder), has_cfg), folder,
                  "this folder holds several models; give the weights of one in its place");
}

fs::path names_of_model(const fs::path& cfg, const fs::path& weights) {
  fs::path names = recorded_names(weights);
  if (names.empty()) names = own_names_file(cfg, weights).value_or("");
  return names.empty() && !weights.empty() ? names_of_data_file(cfg, weights) : names;
}

fs::path names_beside(const fs::path& cfg, const fs::path& weights) {
  const std::optional<fs::path> own = own_names_file(cfg, weights);
  return own ? *own : recorded_names(weights);
}

fs::path cfg_in_folder(const fs::path& folder) {
  return only_one(Search().own_cfgs_in(folder), folder,
                  "this folder holds several cfgs; give one of them in its place");
}

std::optional<TrainingProject> TrainingProject::in(const fs::path& folder) {
  Search search;
  const Paths cfgs = search.own_cfgs_in(folder);
  if (cfgs.size() != 1) return std::nullopt;
  const auto has_its_name = [&](const fs::path& file) {
    return model_stem(file) == cfgs.front().stem();
  };
  const Paths data_files = preferring(search.files_in(folder, ".data"), has_its_name);
  if (data_files.size() != 1) return std::nullopt;
  const Paths backbones = preferring(search.backbones_in(folder), has_its_name);
  return TrainingProject{folder, data_files.front(), cfgs.front(),
                         backbones.size() == 1 ? backbones.front() : fs::path()};
}

std::string TrainingProject::training_command() const {
  // With ./ before it, neither a leading dash nor CDPATH can mislead a command.
  const auto word = [](const fs::path& file) {
    const std::string name = file.filename();
    return ' ' + shell_quoted(name.starts_with('-') ? "./" + name : name);
  };
  if (is_present(fs::path(data).replace_extension(run_note_extension))) {
    return "gloam train " +
           shell_quoted((folder.native().starts_with('-') ? "." / folder : folder).native());
  }
  std::string command;
  if (!is_same_place(folder, ".")) {
    const bool is_plain = folder.is_absolute() || folder.native().starts_with("./");
    command = fmt::format("cd {} && ", shell_quoted((is_plain ? folder : "." / folder).native()));
  }
  Search search;
  const std::optional<Network>& network = search.network_of(cfg);
  const bool classifies = network && network->heads.empty();
  command += fmt::format("gloam {} train{}{}", classifies ? "classifier" : "detector", word(data),
                         word(cfg));
  if (!backbone.empty()) command += word(backbone);
  const std::optional<Section> settings = data_in(data);
  if (settings && settings->find("valid")) command += classifies ? " -topk" : " -map";
  return command;
}

FolderKind kind_of_folder(const fs::path& folder) {
  Search search;
  const Paths models = search.models_in(folder);
  const auto has_cfg = [&](const fs::path& weights) {
    return !search.cfgs_of(weights, folder).empty();
  };
  if (std::ranges::any_of(models, has_cfg)) return FolderKind::model;
  const bool has_any_cfg = !search.files_in(folder, ".cfg").empty();
  if (has_any_cfg && !search.files_in(folder, ".data").empty()) return FolderKind::project;
  return has_any_cfg || !models.empty() ? FolderKind::parts : FolderKind::other;
}

}  // namespace gloam::darknet
