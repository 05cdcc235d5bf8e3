#include "engine/model_cache.h"

#include <fcntl.h>
#include <pwd.h>
#include <sha2.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/output.h"
#include "core/base/text.h"

namespace gloam::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view other_cache_fix = "set XDG_CACHE_HOME to keep the models elsewhere";

/// The XDG specification says to ignore a relative path, which would move with the working folder.
std::optional<fs::path> if_absolute(const char* path) {
  return path && *path == '/' ? std::optional<fs::path>(path) : std::nullopt;
}

/// Services often run without HOME.
std::optional<fs::path> home_folder() {
  if (std::optional<fs::path> home = if_absolute(std::getenv("HOME"))) return home;
  passwd user{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  getpwuid_r(geteuid(), &user, strings.data(), strings.size(), &found);
  return found ? if_absolute(found->pw_dir) : std::nullopt;
}

std::optional<fs::path> find_model_cache() {
  if (const auto cache = if_absolute(std::getenv("XDG_CACHE_HOME"))) return *cache / "gloam/models";
  if (const auto home = home_folder()) return *home / ".cache/gloam/models";
  return std::nullopt;
}

[[noreturn]] void fail_in_cache(const fs::path& path, int cause) {
  fail("cannot write {}: {}; {}, or {}", path.string(), std::generic_category().message(cause),
       cause == ENOSPC || cause == EDQUOT ? "free some space"
       : cause == EFBIG                   ? "raise `ulimit -f`"
                                          : "make that path writable",
       other_cache_fix);
}

fs::path partial_path(const fs::path& path) {
  return path.native() + ".partial";
}

fs::path record_path(const fs::path& path) {
  return path.native() + ".checked";
}

/// Any write changes the ctime, which `cp -p` and `touch` cannot set back.
std::string record_of(const struct stat& file, const CatalogueFile& wanted) {
  return fmt::format("{} {} {}.{:09} {}.{:09}", wanted.sha256, file.st_size, file.st_mtim.tv_sec,
                     file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

bool has_record(const fs::path& path, const std::string& record) {
  std::string found(record.size(), '\0');
  std::ifstream(record_path(path)).read(found.data(), std::ssize(found));
  return found == record;
}

/// It may fail, as in a read-only cache, where the file is then read on each run.
void keep_record(const fs::path& path, const std::string& record) {
  std::ofstream(record_path(path)) << record << '\n';
}

std::optional<std::string> check_contents(const fs::path& path, std::int64_t bytes,
                                          const CatalogueFile& wanted) {
  if (bytes != wanted.bytes) {
    return fmt::format("it has {}, not {}", counted(bytes, "byte"), wanted.bytes);
  }
  std::array<char, SHA256_DIGEST_STRING_LENGTH> hash{};
  if (!SHA256File(path.c_str(), hash.data())) {
    return "it cannot be read: " + std::generic_category().message(errno);
  }
  if (hash.data() == wanted.sha256) return std::nullopt;
  return fmt::format("its SHA-256 is {}, not {}", hash.data(), wanted.sha256);
}

bool remove_cached(const fs::path& path) {
  std::error_code error;
  const bool is_removed = fs::remove(path, error);
  if (error) fail("cannot remove {}: {}", path.string(), explain_file_failure(error.value()));
  return is_removed;
}

}  // namespace

fs::path CachedModel::file(std::string_view part) const {
  return folder / fmt::format("{}.{}", name, part);
}

fs::path model_cache_folder() {
  if (const std::optional<fs::path> cache = find_model_cache()) return *cache;
  fail("there is no home folder to keep models in; set XDG_CACHE_HOME to a folder's full path");
}

CachedModel place_in_cache(const CatalogueEntry& entry) {
  return {model_cache_folder() / entry.name, entry.name};
}

bool is_place_in_cache(const fs::path& path) {
  const CatalogueEntry* const entry = find_in_catalogue(path.stem().native());
  const std::optional<fs::path> cache = entry ? find_model_cache() : std::nullopt;
  return cache && path.parent_path() == *cache / entry->name;
}

bool is_published_file(const fs::path& path) {
  std::error_code unknown;
  const auto bytes = static_cast<std::int64_t>(fs::file_size(path, unknown));
  const auto has_its_bytes = [&](const CatalogueFile& file) {
    return is_place_in_cache(path) ? !check_cached_file(path, file)
                                   : !check_contents(path, bytes, file);
  };
  return std::ranges::any_of(catalogue(), [&](const CatalogueEntry& entry) {
    return std::ranges::any_of(entry.files, has_its_bytes);
  });
}

std::optional<std::string> check_cached_file(const fs::path& path, const CatalogueFile& wanted) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return "it is missing";
  if (!S_ISREG(file.st_mode)) return "it is not a regular file";
  const std::string record = record_of(file, wanted);
  if (has_record(path, record)) return std::nullopt;
  std::optional<std::string> difference = check_contents(path, file.st_size, wanted);
  if (!difference) keep_record(path, record);
  return difference;
}

CacheState cache_state(const CatalogueEntry& entry) {
  const CachedModel model = place_in_cache(entry);
  bool has_all = true;
  bool has_any = false;
  for (const CatalogueFile& wanted : entry.files) {
    const fs::path path = model.file(wanted.part);
    const bool is_there = is_present(path);
    if (is_there && check_cached_file(path, wanted)) return CacheState::damaged;
    has_all = has_all && is_there;
    has_any = has_any || is_there || is_present(partial_path(path));
  }
  if (has_all) return CacheState::cached;
  return has_any ? CacheState::partial : CacheState::absent;
}

bool remove_from_cache(const CatalogueEntry& entry) {
  const CachedModel model = place_in_cache(entry);
  if (!is_present(model.folder)) return false;
  bool had_any = false;
  for (const CatalogueFile& wanted : entry.files) {
    const fs::path path = model.file(wanted.part);
    if (!is_present(partial_path(path))) continue;
    PartialFile partial(path);
    if (!partial.try_lock()) {
      fail("another process is downloading {}; stop it, or let it finish first", entry.name);
    }
    had_any |= remove_cached(partial_path(path));
  }
  for (const CatalogueFile& wanted : entry.files) {
    had_any |= remove_cached(model.file(wanted.part));
    remove_cached(record_path(model.file(wanted.part)));
  }
  rmdir(model.folder.c_str());
  return had_any;
}

PartialFile::PartialFile(fs::path destination)
    : destination_(std::move(destination)), path_(partial_path(destination_)) {}

PartialFile::~PartialFile() {
  if (is_at_its_path() && size() == 0) unlink(path_.c_str());
  release();
}

// PathLock would not do: NFS gives an exclusive lock only on a file that is open for writing.
bool PartialFile::try_lock() {
  // The last holder may rename or remove the file between the opening and the locking.
  while (!is_at_its_path()) {
    release();
    std::error_code error;
    fs::create_directories(path_.parent_path(), error);
    if (error) fail_in_cache(path_.parent_path(), error.value());
    file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file_ < 0) fail_in_cache(path_, errno);
    // Some file systems have no locks. The hash still guards the result there.
    if (flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      release();
      return false;
    }
  }
  return true;
}

bool PartialFile::is_at_its_path() const {
  struct stat held{};
  struct stat named{};
  return file_ >= 0 && fstat(file_, &held) == 0 && stat(path_.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void PartialFile::release() {
  if (file_ < 0) return;
  flock(file_, LOCK_UN);  // closing is not enough if the host program has forked
  close(std::exchange(file_, -1));
}

std::int64_t PartialFile::size() const {
  struct stat file{};
  return (file_ >= 0 ? fstat(file_, &file) : stat(path_.c_str(), &file)) == 0 ? file.st_size : 0;
}

void PartialFile::require_room(std::int64_t bytes) const {
  std::error_code unknown;
  const fs::space_info disk = fs::space(path_, unknown);
  const std::int64_t needed = bytes - size();
  // Root may use the blocks that are kept from other users.
  const std::uintmax_t room = geteuid() == 0 ? disk.free : disk.available;
  if (unknown || disk.capacity == 0 || std::cmp_less_equal(needed, room)) return;
  fail("{} needs {} more, but its disk has {} free; free some space, or {}", destination_.string(),
       format_bytes(needed), format_bytes(static_cast<std::int64_t>(room)), other_cache_fix);
}

void PartialFile::append(std::string_view bytes) {
  if (!write_all(file_, bytes)) fail_in_cache(path_, errno);
}

void PartialFile::clear() {
  if (ftruncate(file_, 0) != 0) fail_in_cache(path_, errno);
}

std::optional<std::string> PartialFile::finish(const CatalogueFile& wanted) {
  // Otherwise a power cut could leave the record without the bytes.
  if (fsync(file_) != 0 && errno != EINVAL) fail_in_cache(path_, errno);
  if (auto difference = check_contents(path_, size(), wanted)) return difference;
  if (rename(path_.c_str(), destination_.c_str()) != 0) fail_in_cache(destination_, errno);
  if (struct stat file{}; fstat(file_, &file) == 0) {
    keep_record(destination_, record_of(file, wanted));
  }
  return std::nullopt;
}

}  // namespace gloam::engine
