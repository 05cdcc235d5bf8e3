#include "frontends/cli/image_run.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <new>
#include <utility>

#include "core/base/file.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "frontends/cli/console.h"
#include "frontends/cli/paths_on_stdin.h"
#include "media/image/images.h"
#include "media/video/video.h"

namespace gloam::cli {
namespace {

namespace fs = std::filesystem;

bool names_folder(const std::string& argument) {
  std::error_code unreachable;
  return fs::is_directory(portable_path(argument), unreachable);
}

/// For Darknet's commands, which take only the images that are directly in a folder.
std::vector<engine::Source> images_named_by(std::span<const std::string> arguments) {
  std::vector<engine::Source> images;
  for (const std::string& argument : arguments) {
    if (!names_folder(argument)) {
      images.push_back(engine::image_source(argument));
      continue;
    }
    std::ranges::transform(media::images_in(portable_path(argument)), std::back_inserter(images),
                           engine::image_source);
  }
  return images;
}

/// The failure of `write`, if any. `flag_advice` is how to do without the output.
std::optional<Error> failure_to_write(const std::string& output, std::string_view flag_advice,
                                      const std::function<void()>& write) {
  try {
    write();
    return std::nullopt;
  } catch (const Error& error) {
    return Error(fmt::format("{}: {}", output, error.what()));
  } catch (const std::bad_alloc&) {
    return Error(fmt::format("{} does not fit in memory; {}", output, flag_advice));
  }
}

}  // namespace

ImageRun::ImageRun(CommandLine& line, Task task, Origin origin)
    : is_darknets_(origin == Origin::darknet),
      can_draw_(!is_darknets_ || task == Task::detection),
      takes_videos_(!is_darknets_ && task == Task::detection),
      records_(line,
               task == Task::detection ? engine::RecordKind::objects : engine::RecordKind::classes,
               origin) {
  line.remaining("IMAGE", arguments_,
                 takes_videos_ ? "Images, videos, folders of them, a camera's number or a stream's "
                                 "URL (default: paths of images on stdin)"
                               : "Images and folders of images (default: paths on stdin)");
  if (!can_draw_) return;
  line.path(
      "output", output_,
      fmt::format("The annotated image{}, or a folder for them (default: predictions.jpg{} "
                  "or predictions/)",
                  takes_videos_ ? " or video" : "", takes_videos_ ? ", predictions.mp4" : ""));
  line.flag("no_pictures", writes_nothing_,
            takes_videos_ ? "Write no annotated images or videos" : "Write no annotated images");
  if (!takes_videos_) return;
  line.flag("save_crop,save_crops", saves_crops_,
            "Write each detection as an image, in predictions/crops/CLASS/");
}

engine::MediaOutputs::Settings ImageRun::output_settings() const {
  return {.output = draws() || saves_crops_ ? portable_path(output_) : "",
          .default_name = portable_path(default_name_),
          .is_single = is_single_,
          .annotates = draws(),
          .saves_crops = saves_crops_};
}

std::vector<engine::Source> ImageRun::list_sources() {
  if (arguments_.size() == 1 && !names_folder(arguments_[0]) &&
      has_extension(arguments_[0], ".txt")) {
    throw UsageError(fmt::format("{0} is not an image; give a list of images on stdin: < {1}",
                                 arguments_[0], shell_quoted(arguments_[0])));
  }
  is_single_ = arguments_.size() == 1 && !names_folder(arguments_[0]);
  if (is_darknets_) return images_named_by(arguments_);

  const engine::MediaOutputs::Settings outputs = output_settings();
  engine::FolderSearch search{.takes_videos = takes_videos_};
  search.output_folders = {outputs.output.empty() ? outputs.default_name : outputs.output};
  if (saves_crops_) search.output_folders.push_back(outputs.crop_folder());
  search.on_unreadable = [this](std::string_view message) {
    ++attempted_;
    skip(Error(std::string(message)));
  };
  search.on_results = [](const fs::path& path) {
    print_note(fmt::format("Leaving out {} as gloam's output; name it to take it", path.string()));
  };
  return engine::list_sources(arguments_, search);
}

const std::vector<engine::Source>& ImageRun::sources() {
  if (!std::exchange(is_listed_, true)) {
    sources_ = list_sources();
    check_output_flag();
  }
  return sources_;
}

bool ImageRun::has_only_videos() {
  return !sources().empty() && std::ranges::all_of(sources(), &engine::Source::is_video);
}

void ImageRun::check_output_flag() {
  if (const std::string extension = to_lower(fs::path(output_).extension().string());
      !is_darknets_ && !names_folder(output_) &&
      (extension == ".csv" || extension == ".json" || extension == ".jsonl")) {
    throw UsageError(fmt::format("--output is for annotated images; for the results, give --{} {}",
                                 extension.substr(1), shell_quoted(output_)));
  }
  if (!output_settings().is_one_file()) return;
  const auto videos = std::ranges::count_if(sources(), &engine::Source::is_video);
  if (videos == 0 && media::has_video_extension(output_)) {
    throw UsageError(fmt::format(
        "--output {} is a video, but these are images; give a folder, or a name such as found.jpg",
        output_));
  }
  if (sources().size() > 1) {
    throw UsageError(fmt::format("--output {} is one file, but there are {} {}; give a folder",
                                 output_, sources().size(), videos > 0 ? "inputs" : "images"));
  }
  if (videos > 0 && media::has_image_extension(output_)) {
    throw UsageError(fmt::format(
        "--output {} is an image, but this is a video; give a folder, or a name such as found.mp4",
        output_));
  }
  if (sources().empty()) note_inputs_listed_on_stdin();
}

void ImageRun::write_crops(const engine::Source& source, ImageView image,
                           std::span<const Detection> detections, Json& record,
                           std::optional<std::int64_t> frame) {
  if (!saves_crops_) return;
  const std::vector<fs::path> paths = outputs().write_crops(source, image, detections, frame);
  if (!record.contains("objects")) return;
  for (std::size_t index = 0; index < paths.size(); ++index) {
    record["objects"][index]["crop"] = paths[index].string();
  }
}

std::string ImageRun::add_result(const Json& record, const std::string& text) {
  has_results_ = true;
  return records_.add(record).value_or(text);
}

void ImageRun::skip(const Error& failure) {
  if (is_single_) throw Error(failure);
  print_warning(fmt::format("skipped: {}", failure.what()));
  ++failed_;
}

void ImageRun::process_image(const engine::Source& source, const std::function<Image()>& read,
                             const Handler& handle) {
  ++attempted_;
  Json record = {{"image", source.path}};
  ImageResult result;
  std::optional<Error> failure;
  std::optional<Image> image;
  try {
    image = read();
  } catch (const Error& error) {
    failure = error;
  }
  if (image) {
    record.update({{"width", image->width}, {"height", image->height}, {"picture", nullptr}});
    result = handle(source, *image, record);
    has_results_ = true;
    // Before the result is printed, since a script may fetch the files as soon as it sees that.
    failure = failure_to_write("the annotated copy of " + source.path, "use --no_pictures", [&] {
      if (!draws()) return;
      last_written_ = outputs().write_annotated(source, *image, result.to_draw);
      record["picture"] = last_written_.string();
      ++written_;
    });
    const auto crop_failure = failure_to_write("a crop of " + source.path, "omit --save_crop", [&] {
      write_crops(source, *image, result.to_draw, record);
    });
    if (!failure) failure = crop_failure;
  }

  if (failure) record["error"] = failure->what();
  erase_progress();
  print_result(records_.add(record).value_or(result.text));
  flush_output();
  if (failure) skip(*failure);
}

bool ImageRun::process_video(const engine::Source& source, const VideoHandler& handle) {
  ++attempted_;
  try {
    const VideoResult result = handle(source);
    if (result.is_damaged) ++failed_;
    return !result.ends_run;
  } catch (const Error& error) {
    if (is_single_) throw;
    // These throw again if the failure was theirs, and not the video's.
    print_result(records_.add({{"video", source.path}, {"error", error.what()}}).value_or(""));
    flush_output();
    skip(error);
    return true;
  }
}

void ImageRun::take_paths_on_stdin(const ImageOptions& options, const Handler& handle) {
  for (PathsOnStdin paths;;) {
    if (!prints_records()) print_result("Enter Image Path: ");
    flush_output();
    const std::optional<std::string> path = paths.next();
    if (!path || StopSignals::received() != 0) return;
    if (path->empty()) continue;
    const auto read = [&] { return media::read_image(portable_path(*path), options); };
    process_image(engine::image_source(*path), read, handle);
  }
}

int ImageRun::run(const ImageOptions& options, const Handler& handle,
                  const VideoHandler& handle_video) {
  const std::vector<engine::Source>& all = sources();
  if (draws() || saves_crops_) {
    outputs_ = std::make_unique<engine::MediaOutputs>(output_settings(), all);
  }
  const StopSignals signals("\n");
  records_.open();

  const ProgressBar progress(all.size());
  for (auto next = all.begin(); next != all.end() && StopSignals::received() == 0;) {
    if (next->is_video) {
      if (!process_video(*next++, handle_video)) break;
      continue;
    }
    // Only as far as the next video, which needs the memory and must start with no other thread.
    const auto end = std::find_if(next, all.end(), std::mem_fn(&engine::Source::is_video));
    std::vector<fs::path> files;
    std::transform(next, end, std::back_inserter(files),
                   [](const engine::Source& image) { return portable_path(image.path); });
    media::ReadAhead reader(std::move(files), physical_cores(), options);
    for (; next != end && StopSignals::received() == 0; ++next) {
      progress.show(next - all.begin());
      process_image(*next, [&] { return reader.next(); }, handle);
    }
  }
  if (all.empty()) take_paths_on_stdin(options, handle);
  return summarize();
}

int ImageRun::summarize() {
  if (written_ > 0) {
    const fs::path& folder = outputs().folder();
    print_note(written_ == 1 || folder.empty()
                   ? fmt::format("Wrote {}", last_written_.string())
                   : fmt::format("Wrote {} images to {}", written_, folder.string()));
  }
  if (saves_crops_) {
    print_note(fmt::format("Wrote {} to {}", counted(outputs().crops_written(), "crop"),
                           output_settings().crop_folder().string()));
  }
  records_.finish(has_results_, has_failures());
  if (failed_ > 0 && !is_single_) {
    const bool has_videos = std::ranges::any_of(sources(), &engine::Source::is_video);
    print_error(fmt::format("{} of {} {} failed; the warnings above say what to do about each",
                            failed_, attempted_, has_videos ? "inputs" : "images"));
  }
  if (StopSignals::received() != 0) return status_after(StopSignals::received());
  return failed_ > 0 ? failure_status : 0;
}

}  // namespace gloam::cli
