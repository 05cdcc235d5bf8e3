#include "check/overlap.h"

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string_view>
#include <tuple>

#include "base/file.h"
#include "base/limits.h"
#include "base/thread_pool.h"

namespace gloam::check {
namespace {

/// One file on the disk, and its first mention in each list.
struct DiskFile {
  const data::ListedImage* image = nullptr;
  const data::ListedImage* in_training = nullptr;
  bool is_in_validation = false;
  std::int64_t bytes = 0;
  std::optional<std::size_t> hash;

  auto measures() const { return std::tuple(bytes, image->width, image->height); }
};

class DiskFiles {
 public:
  /// Null if the file has gone.
  DiskFile* find(const data::ListedImage& image) {
    struct stat status{};
    if (stat(image.path.c_str(), &status) != 0) return nullptr;
    const DiskFile fresh{.image = &image, .bytes = status.st_size};
    return &files_.try_emplace({status.st_dev, status.st_ino}, fresh).first->second;
  }

  /// Those that may be a copy of another file, which is in the other list.
  std::vector<DiskFile*> suspects() {
    struct Group {
      int files = 0;
      bool has_training = false;
      bool has_validation = false;
    };
    std::map<std::tuple<std::int64_t, int, int>, Group> groups;
    for (const auto& [identity, file] : files_) {
      Group& group = groups[file.measures()];
      group = {group.files + 1, group.has_training || file.in_training != nullptr,
               group.has_validation || file.is_in_validation};
    }
    std::vector<DiskFile*> suspects;
    for (auto& [identity, file] : files_) {
      const Group& group = groups[file.measures()];
      if (group.files > 1 && group.has_training && group.has_validation) suspects.push_back(&file);
    }
    return suspects;
  }

 private:
  std::map<std::pair<dev_t, ino_t>, DiskFile> files_;
};

std::optional<std::size_t> hash_of_content(const std::string& path) {
  try {
    return std::hash<std::string>{}(read_file(path, limits::image_file_bytes));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<SharedImage> find_shared_images(const data::ImageList& training,
                                            const data::ImageList& validation, int threads) {
  DiskFiles files;
  for (const data::ListedImage& image : training.images) {
    DiskFile* const file = files.find(image);
    if (file && !file->in_training) file->in_training = &image;
  }
  std::vector<std::pair<const data::ListedImage*, const DiskFile*>> validated;
  for (const data::ListedImage& image : validation.images) {
    DiskFile* const file = files.find(image);
    if (!file) continue;
    file->is_in_validation = true;
    validated.emplace_back(&image, file);
  }

  const std::vector<DiskFile*> suspects = files.suspects();
  ThreadPool(threads).parallel_for(static_cast<int>(suspects.size()), [&](int index, int) {
    suspects[index]->hash = hash_of_content(suspects[index]->image->path);
  });
  std::map<std::size_t, const data::ListedImage*> trained;
  for (const DiskFile* const file : suspects) {
    if (!file->hash || !file->in_training) continue;
    const data::ListedImage*& first = trained[*file->hash];
    if (!first || file->in_training->line < first->line) first = file->in_training;
  }

  std::vector<SharedImage> shared;
  for (const auto& [image, file] : validated) {
    if (file->in_training) {
      shared.push_back({image, file->in_training});
    } else if (file->hash && trained.contains(*file->hash)) {
      shared.push_back({image, trained[*file->hash]});
    }
  }
  return shared;
}

}  // namespace gloam::check
