#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "engine/catalogue.h"

// The cache has a folder for each model. Beside a file NAME.PART there may be NAME.PART.partial,
// an unfinished download, and NAME.PART.checked, the record that its hash matched.
namespace gloam::engine {

/// gloam/models under XDG_CACHE_HOME or ~/.cache. It need not exist. Throws Error if the user has
/// neither.
std::filesystem::path model_cache_folder();

/// Where the model's files belong, whether or not they are there.
CachedModel place_in_cache(const CatalogueEntry& entry);

/// Whether the path is the one that `place_in_cache` gives for a file of the catalogue.
bool is_place_in_cache(const std::filesystem::path& path);

/// Whether the file, wherever it lies, has the bytes of one in the catalogue.
bool is_published_file(const std::filesystem::path& path);

/// How the file differs from the catalogue's, as in "it has 7 bytes, not 625", or nothing if it
/// does not. It is read only if it has changed since it last matched.
std::optional<std::string> check_cached_file(const std::filesystem::path& path,
                                             const CatalogueFile& wanted);

enum class CacheState { absent, partial, damaged, cached };

CacheState cache_state(const CatalogueEntry& entry);

/// Removes the model's files, but no others that are in its folder. Returns whether it had any.
bool remove_from_cache(const CatalogueEntry& entry);

/// The download of one file, which outlasts its process so that another can resume it. Only the
/// holder of its lock may change it.
class PartialFile {
 public:
  explicit PartialFile(std::filesystem::path destination);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  /// Removes the file if it is empty.
  ~PartialFile();

  /// Makes the file if need be. Returns false while another thread or process has it.
  bool try_lock();

  /// It needs no lock.
  std::int64_t size() const;

  /// Throws Error unless the disk has room for the file to grow to this size.
  void require_room(std::int64_t bytes) const;
  void append(std::string_view bytes);
  void clear();

  /// Moves the file to its destination if it is the catalogue's. Otherwise says how it differs.
  std::optional<std::string> finish(const CatalogueFile& wanted);

 private:
  bool is_at_its_path() const;
  void release();

  std::filesystem::path destination_;
  std::filesystem::path path_;
  int file_ = -1;
};

}  // namespace gloam::engine
