#include "project/inventory.h"

#include <algorithm>
#include <deque>
#include <set>
#include <tuple>

#include "base/encoding.h"
#include "base/file.h"
#include "base/text.h"
#include "media/image_extension.h"
#include "project/parts.h"

namespace gloam::project {
namespace {

constexpr std::int64_t most_files = 4'000'000;
constexpr std::size_t telling_bytes = 64 << 10;

bool is_left_out(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name == "__MACOSX";
}

/// How many names, from the last backwards, two paths share.
std::ptrdiff_t shared_end(const fs::path& a, const fs::path& b) {
  std::ptrdiff_t count = 0;
  for (auto one = a.end(), other = b.end(); one != a.begin() && other != b.begin(); ++count) {
    if (*--one != *--other) break;
  }
  return count;
}

std::ptrdiff_t shared_start(const fs::path& a, const fs::path& b) {
  return std::distance(a.begin(), std::ranges::mismatch(a, b).in1);
}

}  // namespace

Inventory Inventory::of(const fs::path& folder) {
  Inventory found{.root = fs::canonical(folder)};
  std::set<fs::path> visited;
  std::int64_t count = 0;
  for (std::deque pending{found.root}; !pending.empty();) {
    const fs::path next = std::move(pending.front());
    pending.pop_front();
    if (!visited.insert(fs::canonical(next)).second) continue;
    std::error_code error;
    std::set<fs::path> links;
    for (const fs::directory_entry& entry : fs::directory_iterator(next, error)) {
      if (++count > most_files) {
        fail_at({folder}, "more files than the limit of {}; give a folder within it", most_files);
      }
      const fs::path& path = entry.path();
      if (is_left_out(path)) continue;
      std::error_code broken;
      if (entry.is_directory(broken)) {
        if (is_present(path / project_marker)) continue;
        if (entry.is_symlink()) {
          links.insert(path);
        } else {
          pending.push_front(path);
        }
      } else if (entry.is_regular_file(broken) || broken) {
        // A broken link stays, to be reported. A pipe would never end.
        (media::has_image_extension(path) ? found.images : found.others).push_back(path);
      }
    }
    if (error) {
      fail("cannot list the folder {}: {}; allow that, or move it away", next.string(),
           error.message());
    }
    // Links come last, so that a folder with two names is read by its own.
    pending.insert(pending.end(), links.begin(), links.end());
  }
  std::ranges::sort(found.images, {}, &fs::path::native);
  std::ranges::sort(found.others, {}, &fs::path::native);
  return found;
}

std::vector<fs::path> Inventory::with_extension(std::string_view extension) const {
  std::vector<fs::path> files;
  std::ranges::copy_if(others, std::back_inserter(files), [&](const fs::path& file) {
    return to_lower(file.extension().string()) == extension;
  });
  return files;
}

std::string Inventory::start_of(const fs::path& file) {
  std::string start(telling_bytes, '\0');
  try {
    start.resize(InputFile(file).read(start));
  } catch (const Error&) {
    return "";
  }
  return to_utf8(start);
}

ImageIndex::ImageIndex(std::span<const fs::path> images) : images_(images) {
  for (std::size_t index = 0; index < images.size(); ++index) {
    by_stem_[images[index].stem().string()].push_back(index);
  }
}

std::vector<std::size_t> ImageIndex::find(std::string_view written,
                                          const fs::path& naming_file) const {
  const fs::path path = written_path(written);
  auto namesakes =
      by_stem_.find((media::has_image_extension(path) ? path.stem() : path.filename()));
  if (namesakes == by_stem_.end()) return {};
  if (namesakes->second.size() == 1) return namesakes->second;

  const fs::path written_folder = path.parent_path();
  const fs::path naming_folder = naming_file.parent_path();
  const Part named_part = part_named(naming_file.stem().string());
  const auto fit = [&](const fs::path& image) {
    const fs::path folder = image.parent_path();
    return std::tuple(
        shared_end(folder, written_folder), shared_start(folder, naming_folder),
        shared_end(folder, naming_folder),
        named_part != Part::unassigned && part_named(folder.filename().string()) == named_part,
        image.extension() == path.extension(), folder.filename() == "JPEGImages");
  };
  std::vector<std::size_t> best;
  decltype(fit({})) best_fit;
  for (const std::size_t index : namesakes->second) {
    const auto its_fit = fit(images_[index]);
    if (its_fit < best_fit) continue;
    if (its_fit > std::exchange(best_fit, its_fit)) best.clear();
    best.push_back(index);
  }
  return best;
}

fs::path written_path(std::string_view written) {
  std::string text(written);
  std::ranges::replace(text, '\\', '/');
  return fs::path(text).lexically_normal();
}

}  // namespace gloam::project
