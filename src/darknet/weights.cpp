#include "darknet/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/system.h"
#include "base/text.h"
#include "darknet/file_kind.h"

namespace gloam::darknet {
namespace {

static_assert(std::endian::native == std::endian::little);

using Role = ParameterArray::Role;

constexpr std::int64_t float_bytes = sizeof(float);
constexpr std::int64_t old_header_bytes = 16;
constexpr std::string_view wanted = "a Darknet weights file";

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// What a file without a Darknet header is instead, if its first bytes tell.
std::string_view other_format(std::string_view head) {
  if (head.starts_with("\xff\xd8\xff") || head.starts_with("\x89PNG")) return "an image";
  if (head[0] == '\x08' && head[1] < 32 && (head[2] == '\x12' || head[2] == '\x3a')) {
    return "an ONNX model";
  }
  if (head.starts_with("\x93NUMPY")) return "a NumPy array";
  if (head.starts_with("GGUF")) return "a GGUF model";
  if (head.substr(4).starts_with("TFL3")) return "a TensorFlow Lite model";
  if (head.substr(8).starts_with("{\"")) return "a safetensors model";
  return {};
}

/// Darknet's first three words are small integers, or in the oldest files the learning rate,
/// momentum and decay. Read as floats, both lie from 0 to 1.
bool is_darknets_version(std::initializer_list<std::int32_t> words) {
  return std::ranges::all_of(
      words, [](std::int32_t word) { return word >= 0 && std::bit_cast<float>(word) <= 1; });
}

[[noreturn]] void fail_foreign(const std::string& file, std::string_view format) {
  fail_at({file}, "this looks like {}, not {}; give the .weights file that belongs to the cfg",
          format, wanted);
}

constexpr std::string_view unknown_format = "another framework's model, or some other binary file";

std::string name_layer(const Network& network, int index) {
  const Layer& layer = network.layers[index];
  return fmt::format("layer {} ([{}] at {})", index, layer.type, to_string(layer.where));
}

/// The classes for which the network would have `surplus` more floats, if there are such.
std::optional<std::int64_t> classes_with_surplus(const Network& network, std::int64_t surplus) {
  std::int64_t per_class = 0;
  for (const Head& head : network.heads) per_class += head.parameters_per_class;
  if (per_class == 0 || surplus % per_class != 0) return std::nullopt;
  const std::int64_t classes = network.classes() + surplus / per_class;
  return classes > 0 ? std::optional(classes) : std::nullopt;
}

/// Likewise the input's channels.
std::optional<int> channels_with_surplus(const Network& network, std::int64_t surplus) {
  const auto first = std::ranges::find(network.parameters, Role::weights, &ParameterArray::role);
  if (first == network.parameters.end() || first->layer != 0) return std::nullopt;
  for (const int channels : {1, 3, 4}) {
    if (surplus == first->shape.size() / first->shape.c * (channels - first->shape.c)) {
      return channels;
    }
  }
  return std::nullopt;
}

/// Why a file may have `surplus` more floats than the network, if one simple change explains it.
std::string explain_surplus(const Network& network, std::int64_t surplus) {
  if (const auto classes = classes_with_surplus(network, surplus)) {
    return fmt::format(
        "it would fit classes={} instead of {}, so use the cfg that it was trained with", *classes,
        network.classes());
  }
  if (const auto channels = channels_with_surplus(network, surplus)) {
    return fmt::format("it would fit channels={} instead of {}, so set that in [net]", *channels,
                       network.input_shape().c);
  }
  return {};
}

/// Where a file of this many bytes after its header ends, and what that suggests.
std::string explain_end(const Network& network, std::int64_t bytes) {
  std::int64_t start = 0;
  int index = 0;
  while (start + network.layers[index].parameters * float_bytes <= bytes) {
    start += network.layers[index++].parameters * float_bytes;
  }
  return fmt::format("it ends {} {}", start == bytes ? "before" : "inside",
                     name_layer(network, index)) +
         (start == bytes && bytes > 0 ? ", as a backbone file for training does" : "");
}

void check_values(const Network& network, std::span<const float> values, const std::string& file) {
  for (const ParameterArray& array : network.parameters) {
    const std::span<const float> own = values.subspan(array.offset, array.shape.size());
    // Counted, because a loop that can stop early is not vectorised.
    const auto is_finite = [](float value) {
      return std::abs(value) <= std::numeric_limits<float>::max();
    };
    if (std::ranges::count_if(own, is_finite) < std::ssize(own)) {
      fail_at({file},
              "{} has NaN or infinite values: training diverged, or the file is damaged; "
              "use an earlier checkpoint",
              name_layer(network, array.layer));
    }
    if (array.role == Role::variance && std::ranges::min(own) <= -1e-5F) {
      fail_at({file},
              "{} has a negative variance: the file is damaged, or belongs to another cfg; "
              "download it again, or use the cfg that it was trained with",
              name_layer(network, array.layer));
    }
  }
}

/// A download manager makes the whole file first, so an unfinished one has the right size. No
/// training leaves a whole layer's variances at zero, along with all that follows.
void warn_of_unwritten_end(const Network& network, std::span<const float> values,
                           const std::string& file, Warnings& warnings) {
  std::int64_t written = std::ssize(values);
  while (written > 0 && values[written - 1] == 0) --written;
  const auto unwritten = std::ranges::find_if(network.parameters, [&](const ParameterArray& array) {
    return array.role == Role::variance && array.offset >= written;
  });
  if (written == 0 || unwritten == network.parameters.end()) return;
  warnings.add({file},
               "it holds only zeros from {} on, as an unfinished download does; download or copy "
               "it again",
               name_layer(network, unwritten->layer));
}

}  // namespace

WeightsFile::WeightsFile(const std::filesystem::path& path)
    : name_(path.string()), file_(path), head_(1024) {
  size_ = file_->size();
  head_.resize(file_->read({reinterpret_cast<char*>(head_.data()), head_.size()}));
  bytes_ = head_;
  parse_header();
}

WeightsFile::WeightsFile(std::span<const std::byte> bytes)
    : name_("<weights>"), size_(std::ssize(bytes)), bytes_(bytes) {
  parse_header();
}

void WeightsFile::parse_header() {
  const std::string_view head = as_text(bytes_).substr(0, 1024);
  if (head.empty()) fail_at({name_}, "this file is empty; download or copy it again");
  reject_wrong_download(head, name_, wanted);
  if (std::ranges::none_of(head, [](unsigned char byte) { return byte < '\t'; })) {
    fail_wrong_kind(TextFile::from_bytes(head, name_, wanted), wanted);
  }
  if (size_ < old_header_bytes) {
    fail_at({name_}, "its {} bytes are too few for even a header; download or copy it again",
            size_);
  }
  if (const std::string_view format = other_format(head); !format.empty()) {
    fail_foreign(name_, format);
  }
  std::memcpy(&major_, head.data(), sizeof(major_));
  std::memcpy(&minor_, &head[4], sizeof(minor_));
  std::memcpy(&revision_, &head[8], sizeof(revision_));
}

/// Version 0.2 widened the count of images seen, but not where size_t has 32 bits, and some
/// published files have meaningless versions. So the size decides. Against a version that Darknet
/// writes, the fifth word must agree too, or a file that had lost four bytes would be read out of
/// step: as the count's upper half it is tiny, and as a float it is not.
std::int64_t WeightsFile::header_bytes(const Network& network) const {
  const std::int64_t rest = size_ - network.parameter_count * float_bytes;
  if (major_ == 0 && (minor_ == 1 || minor_ == 2)) {
    std::uint32_t fifth = 0;
    as_text(bytes_).substr(old_header_bytes).copy(reinterpret_cast<char*>(&fifth), sizeof(fifth));
    if (rest == (fifth >> 16 == 0 ? weights_header_bytes : old_header_bytes)) return rest;
    return minor_ == 1 ? old_header_bytes : weights_header_bytes;
  }
  if (rest == old_header_bytes || rest == weights_header_bytes) return rest;
  return is_transposed() || std::int64_t{major_} * 10 + minor_ < 2 ? old_header_bytes
                                                                   : weights_header_bytes;
}

std::uint64_t WeightsFile::seen(const Network& network) const {
  constexpr std::size_t version_bytes = 12;
  const std::string_view header = as_text(bytes_).substr(0, header_bytes(network));
  std::uint64_t count = 0;
  std::memcpy(&count, &header[version_bytes], header.size() - version_bytes);
  return count;
}

bool WeightsFile::fits(const Network& network) const {
  return size_ == header_bytes(network) + network.parameter_count * float_bytes;
}

void WeightsFile::fail_wrong_size(const Network& network) const {
  if (!is_darknets_version({major_, minor_, revision_})) fail_foreign(name_, unknown_format);
  const std::int64_t expected = header_bytes(network) + network.parameter_count * float_bytes;
  std::string fix =
      size_ % float_bytes == 0 ? explain_surplus(network, (size_ - expected) / float_bytes) : "";
  std::string end;
  if (size_ < expected && network.parameter_count > 0) {
    end = ": " + explain_end(network, std::max<std::int64_t>(size_ - header_bytes(network), 0));
    if (fix.empty()) fix = "download it again, or use the cfg that it was trained with";
  }
  fail_at({name_}, "{} needs {} bytes of weights, but this file has {}{}; {}",
          network.layers.front().where.file, expected, size_, end,
          fix.empty() ? "use the cfg that it was trained with" : fix);
}

Buffer WeightsFile::read_values(const Network& network, std::int64_t count) {
  require_memory(count * float_bytes, "loading " + name_);
  Buffer values(count);
  const std::span to(reinterpret_cast<char*>(values.data()), count * float_bytes);
  if (count == 0) return values;

  const std::string_view known = as_text(bytes_).substr(header_bytes(network), to.size());
  std::ranges::copy(known, to.begin());
  if (const auto rest = to.subspan(known.size()); file_ && file_->read(rest) != rest.size()) {
    fail_at({name_}, "the file became shorter while it was read; try again once it is written");
  }
  return values;
}

Buffer WeightsFile::read(const Network& network, Warnings& warnings) {
  if (!fits(network)) fail_wrong_size(network);
  Buffer values = read_values(network, network.parameter_count);
  check_values(network, values.span(), name_);
  warn_of_unwritten_end(network, values.span(), name_, warnings);
  return values;
}

int WeightsFile::usable_layers(const Network& network, std::span<const std::int64_t> stored,
                               Warnings& warnings) const {
  const std::int64_t bytes = size_ - header_bytes(network);
  if (bytes < 0) fail_wrong_size(network);
  const std::int64_t floats = bytes / float_bytes;
  // Where each layer starts in the file, and then where the last one ends.
  std::vector<std::int64_t> starts(network.layers.size() + 1);
  for (std::size_t i = 0; i < stored.size(); ++i) {
    starts[network.parameters[i].layer + 1] += stored[i];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const int whole = static_cast<int>(std::ranges::upper_bound(starts, floats) - starts.begin()) - 1;
  const bool has_all = whole == std::ssize(network.layers);

  if (bytes == starts[whole] * float_bytes) {
    if (has_all) return whole;
    // Layers without weights may follow the last that has any, and the file says nothing of them.
    const auto last = std::ranges::lower_bound(starts, floats) - starts.begin() - 1;
    warnings.add({name_}, "loaded {}; those from {} on start afresh",
                 last < 0 ? "no weights" : fmt::format("the weights up to layer {}", last),
                 name_layer(network, whole));
    return whole;
  }
  if (!is_darknets_version({major_, minor_, revision_})) fail_foreign(name_, unknown_format);
  for (const std::int64_t start : std::span(starts).subspan(1)) {
    const auto channels = channels_with_surplus(network, floats - start);
    if (!channels || bytes % float_bytes != 0) continue;
    fail_at({name_}, "these weights are for channels={}, not {}; set that, or train without them",
            *channels, network.input_shape().c);
  }
  // Darknet would read on out of step, and take weights for variances.
  if (const auto classes = classes_with_surplus(network, floats - starts.back())) {
    int first = network.heads.front().layer;
    while (first > 0 && network.layers[first].parameters == 0) --first;
    first = std::min(first, whole);
    warnings.add({name_},
                 "these weights are for classes={}, not {}, so the layers from {} on cannot be "
                 "trusted, and start afresh; that is right for fine-tuning, but to go on with a "
                 "run, give its own cfg",
                 *classes, network.classes(), name_layer(network, first));
    return first;
  }
  warnings.add({name_},
               "{}; if it is from another cfg, no layer can be trusted from the first that "
               "differs, so cut it there with `gloam partial`, or else download it again",
               has_all ? fmt::format("its last {} bytes belong to no layer, and are ignored",
                                     bytes - starts.back() * float_bytes)
                       : fmt::format("it ends inside {}, which starts afresh with all after it",
                                     name_layer(network, whole)));
  return whole;
}

void WeightsFile::read_part(const Network& network, std::span<const std::int64_t> stored,
                            std::span<float> parameters, Warnings& warnings) {
  const auto end = std::ranges::lower_bound(
      network.parameters, usable_layers(network, stored, warnings), {}, &ParameterArray::layer);
  stored = stored.first(end - network.parameters.begin());
  const Buffer values = read_values(network, std::reduce(stored.begin(), stored.end()));
  const float* next = values.data();
  for (std::size_t i = 0; i < stored.size(); next += stored[i++]) {
    std::copy_n(next, stored[i], &parameters[network.parameters[i].offset]);
  }
  check_values(network, parameters, name_);
}

}  // namespace gloam::darknet
