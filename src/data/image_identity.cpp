#include "data/image_identity.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "base/text_file.h"
#include "base/thread_pool.h"
#include "base/written_path.h"

namespace gloam::data {
namespace {

using Inode = std::optional<std::pair<dev_t, ino_t>>;

Inode inode_of(const std::filesystem::path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  return std::pair(file.st_dev, file.st_ino);
}

/// Sorted. It opens no image, so a long list takes little time.
std::vector<Inode> inodes_in(const std::filesystem::path& list, int threads) {
  const TextFile file = TextFile::read(list, "a list of images");
  std::vector<Inode> inodes(file.lines.size());
  ThreadPool(threads).parallel_for(static_cast<int>(inodes.size()), [&](int index, int) {
    try {
      if (const auto path = find_written(file.lines[index], list.parent_path())) {
        inodes[index] = inode_of(*path);
      }
    } catch (const AmbiguousPath&) {
      inodes[index] = std::nullopt;  // no run has trained on this line
    }
  });
  std::ranges::sort(inodes);
  return inodes;
}

}  // namespace

std::vector<std::size_t> distinct_images(const ImageList& list,
                                         const std::function<std::string(std::size_t)>& labels_of,
                                         Warnings& warnings) {
  std::map<std::pair<std::string, std::string>, int> first_lines;
  std::vector<std::size_t> distinct;
  for (std::size_t index = 0; index < list.images.size(); ++index) {
    const ListedImage& image = list.images[index];
    const std::filesystem::path path = image.path;
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(path, error);
    const auto [first, is_new] =
        first_lines.try_emplace({error ? path : real, labels_of(index)}, image.line);
    if (is_new) {
      distinct.push_back(index);
    } else {
      warnings.add(list.where(image), "{} is on line {} too, and counts once", image.path,
                   first->second);
    }
  }
  return distinct;
}

std::vector<bool> find_training_images(const ImageList& list, const darknet::Section& data,
                                       std::string_view fallback, int threads) {
  std::vector<bool> is_trained_on(list.images.size());
  std::vector<Inode> training;
  try {
    training = inodes_in(list_file(data, "train", fallback), threads);
  } catch (const Error&) {
    return is_trained_on;
  }
  for (std::size_t index = 0; index < list.images.size(); ++index) {
    const Inode inode = inode_of(list.images[index].path);
    is_trained_on[index] = inode && std::ranges::binary_search(training, inode);
  }
  return is_trained_on;
}

}  // namespace gloam::data
