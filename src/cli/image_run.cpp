#include "cli/image_run.h"

#include <algorithm>
#include <new>

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/image_paths.h"
#include "gloam/image.h"
#include "media/read_ahead.h"

namespace gloam::cli {
namespace {

namespace fs = std::filesystem;

fs::path identity_of(const fs::path& path) {
  std::error_code unreachable;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, unreachable), unreachable);
  // A relative path can be opened even where a folder above may not be searched.
  return unreachable ? path.lexically_normal() : resolved;
}

}  // namespace

ImageRun::ImageRun(CommandLine& line, bool draws) : draws_(draws) {
  line.remaining("IMAGE", arguments_, "Images and folders of images (default: paths on stdin)");
  if (!draws) return;
  line.path(
      "output", picture_folder_,
      "The folder for pictures (default: predictions.jpg for one image, predictions/ for more)");
  line.flag("no_pictures", no_pictures_, "Write no pictures");
}

std::vector<std::string> ImageRun::list_images() {
  std::vector<std::string> images;
  bool has_folder = false;
  for (const std::string& argument : arguments_) {
    std::error_code unreachable;
    if (const fs::path path = portable_path(argument); fs::is_directory(path, unreachable)) {
      std::ranges::move(images_in(path), std::back_inserter(images));
      has_folder = true;
    } else if (arguments_.size() == 1 && to_lower(argument).ends_with(".txt")) {
      throw UsageError(
          fmt::format("{0} is not an image; give a list of images on stdin: < {0}", argument));
    } else {
      images.push_back(argument);
    }
  }
  is_alone_ = images.size() == 1 && !has_folder;
  if (!is_alone_ && !images.empty() && picture_folder_.empty()) picture_folder_ = picture_stem_;
  return images;
}

/// As in Darknet, paths from stdin take turns in predictions.jpg, where scripts collect them.
fs::path ImageRun::picture_for(const fs::path& image) {
  taken_.insert(identity_of(image));
  const bool in_folder = !picture_folder_.empty();
  const fs::path stem =
      in_folder ? portable_path(picture_folder_) / image.stem() : portable_path(picture_stem_);
  fs::path picture = stem.string() + ".jpg";
  // A file among the user's images may be one of them, and stdin may yet name any file.
  const bool keeps_files =
      in_folder && (arguments_.empty() || identity_of(stem.parent_path() / ".") ==
                                              identity_of(image.parent_path() / "."));
  for (int copy = 2; taken_.contains(identity_of(picture)) || (keeps_files && is_present(picture));
       ++copy) {
    picture = fmt::format("{}-{}.jpg", stem.string(), copy);
  }
  if (in_folder) taken_.insert(identity_of(picture));
  return picture;
}

void ImageRun::process(const std::string& path, const std::function<Image()>& read,
                       const Handler& handle, const std::function<void()>& before_printing) {
  ++attempted_;
  const auto give_up = [&](const std::string& why) {
    if (is_alone_) throw Error(why);
    before_printing();
    print_warning(fmt::format("skipped: {}", why));
    ++failed_;
  };
  Image image;
  try {
    image = read();
  } catch (const Error& error) {
    give_up(error.what());
    return;
  }

  const fs::path picture = draws() ? picture_for(portable_path(path)) : "";
  const ImageResult result = handle(path, image, picture);
  before_printing();
  fmt::print("{}", result.text);
  try {
    if (draws()) {
      write_image(picture, draw_detections(image, result.to_draw));
      last_picture_ = picture;
    }
  } catch (const Error& error) {
    give_up(fmt::format("the picture of {}: {}", path, error.what()));
  } catch (const std::bad_alloc&) {
    give_up(fmt::format("the picture of {} does not fit in memory; use --no_pictures", path));
  }
  flush_output();
}

int ImageRun::run(bool prompts, const Handler& handle) {
  const std::vector<std::string> images = list_images();
  if (draws() && !picture_folder_.empty()) {
    create_folder(portable_path(picture_folder_));
    for (const std::string& image : images) taken_.insert(identity_of(portable_path(image)));
  }

  std::vector<fs::path> files;
  std::ranges::transform(images, std::back_inserter(files), portable_path);
  media::ReadAhead reader(std::move(files), physical_cores());
  const ProgressBar progress(images.size());
  for (std::size_t done = 0; done < images.size(); ++done) {
    progress.show(done);
    process(images[done], [&] { return reader.next(); }, handle, [&] { progress.hide(); });
  }
  for (PathsOnStdin paths; images.empty();) {
    if (prompts) fmt::print("Enter Image Path: ");
    flush_output();
    const std::optional<std::string> path = paths.next();
    if (!path) break;
    if (!path->empty()) {
      process(*path, [&] { return read_image(portable_path(*path)); }, handle, [] {});
    }
  }

  if (const int pictures = attempted_ - failed_; draws() && pictures > 0) {
    print_note(pictures == 1 || picture_folder_.empty()
                   ? fmt::format("Wrote {}", last_picture_.string())
                   : fmt::format("Wrote {} pictures to {}", pictures, picture_folder_));
  }
  if (failed_ == 0) return 0;
  print_error(fmt::format("{} of {} images failed; the warnings above say what to do about each",
                          failed_, attempted_));
  return failure_status;
}

}  // namespace gloam::cli
