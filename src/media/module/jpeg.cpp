// Each of these needs the one before: jerror.h numbers its messages by the library's version.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <array>
#include <bit>

#include "media/module/codecs.h"
#include "media/module/error_trap.h"
#include "media/module/exif.h"
#include "media/module/raster.h"

namespace gloam::media {
namespace {

constexpr int quality = 92;

constexpr int exif_marker = JPEG_APP0 + 1;

/// Encoders write about ten. A scan of a few bytes can cost a pass over the whole image.
constexpr int max_scans = 500;

ErrorTrap& trap_of(j_common_ptr jpeg) {
  return *static_cast<ErrorTrap*>(jpeg->client_data);
}

void on_error(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  trap_of(jpeg).spring(message.data());
}

/// libjpeg merely warns when data is missing, and makes up the pixels.
void on_message(j_common_ptr jpeg, int trace_level) {
  if (trace_level >= 0) return;
  switch (jpeg->err->msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_BOGUS_PROGRESSION:
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL: return;  // Quirks of cameras and encoders, which lose no pixels.
    case JWRN_JPEG_EOF: trap_of(jpeg).spring_truncated();
    default: on_error(jpeg);
  }
}

void on_progress(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > max_scans) {
    trap_of(jpeg).spring("it has more progressive scans than the limit of 500");
  }
}

/// `cmyk` has four samples a pixel. They are inverted, as Photoshop began and the rest followed,
/// so each is the share of light that its ink lets through.
Image rgb_from_cmyk(const Image& cmyk) {
  Image rgb = blank_image(cmyk.width, cmyk.height, PixelFormat::rgb);
  for (std::size_t pixel = 0; pixel < cmyk.pixels.size() / 4; ++pixel) {
    const std::uint8_t* const inks = &cmyk.pixels[4 * pixel];
    for (int c = 0; c < 3; ++c) rgb.pixels[3 * pixel + c] = (inks[c] * inks[3] + 127) / 255;
  }
  return rgb;
}

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    jpeg_.client_data = &trap_;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  ImageHeader header(std::string_view bytes) {
    trap_.run([&] { read_header(bytes); });
    sample_layout();  // Throws if there is none.
    return upright_header(jpeg_.image_width, jpeg_.image_height, find_exif());
  }

  Image read(std::string_view bytes, std::optional<Size> enough) {
    const ImageHeader full = header(bytes);
    const std::string exif = find_exif();
    if (enough) {
      // The inverse DCT of a block's lowest frequencies is a smaller block.
      const int factor = std::min(full.width / enough->width, full.height / enough->height);
      jpeg_.scale_num = 1;
      jpeg_.scale_denom = std::bit_floor<unsigned>(std::clamp(factor, 1, 8));
    }
    trap_.run([&] { jpeg_calc_output_dimensions(&jpeg_); });
    Image image = blank_image(jpeg_.output_width, jpeg_.output_height, sample_layout());
    trap_.run([&] { read_pixels(image); });
    if (jpeg_.out_color_space == JCS_CMYK) image = rgb_from_cmyk(image);
    return upright(without_slivers(std::move(image)), exif);
  }

 private:
  void read_header(std::string_view bytes) {
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg_, exif_marker, 0xFFFF);
    jpeg_read_header(&jpeg_, TRUE);
  }

  /// XMP data has the same marker, and may come first.
  std::string find_exif() const {
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker; marker = marker->next) {
      const std::string_view data(reinterpret_cast<char*>(marker->data), marker->data_length);
      if (data.starts_with(exif_prefix)) return std::string(data);
    }
    return {};
  }

  PixelFormat sample_layout() const {
    switch (jpeg_.out_color_space) {
      case JCS_GRAYSCALE: return PixelFormat::gray;
      case JCS_RGB: return PixelFormat::rgb;
      case JCS_CMYK: return PixelFormat::rgba;
      default:
        fail("a JPEG with {} channels is not supported; convert it to RGB", jpeg_.num_components);
    }
  }

  /// libjpeg rounds a reduced size up, which would shift the far edge by up to a pixel.
  Image without_slivers(Image image) const {
    const unsigned factor = jpeg_.scale_denom / jpeg_.scale_num;
    const auto nearest = [&](unsigned side) {
      return static_cast<int>((side + factor / 2) / factor);
    };
    const ImageView kept =
        part_of(image, 0, 0, nearest(jpeg_.image_width), nearest(jpeg_.image_height));
    if (kept.width == image.width && kept.height == image.height) return image;
    return converted(kept, image.format);
  }

  void read_pixels(Image& image) {
    jpeg_start_decompress(&jpeg_);
    const std::size_t row_bytes = std::size_t{jpeg_.output_width} * jpeg_.output_components;
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = &image.pixels[jpeg_.output_scanline * row_bytes];
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    jpeg_finish_decompress(&jpeg_);
  }

  ErrorTrap trap_{ErrorTrap::Work::decoding};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = on_progress};
  jpeg_decompress_struct jpeg_{};
};

/// It is libjpeg's destination too, because jpeg_mem_dest loses track of its buffer on an error.
class JpegWriter : jpeg_destination_mgr {
 public:
  JpegWriter() : jpeg_destination_mgr{} {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    jpeg_.client_data = &trap_;
    init_destination = [](j_compress_ptr jpeg) { of(jpeg).flush(0); };
    empty_output_buffer = [](j_compress_ptr jpeg) -> boolean {
      of(jpeg).flush(buffer_bytes);
      return TRUE;
    };
    term_destination = [](j_compress_ptr jpeg) {
      of(jpeg).flush(buffer_bytes - jpeg->dest->free_in_buffer);
    };
  }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() { jpeg_destroy_compress(&jpeg_); }

  std::string write(ImageView image) {
    trap_.run([&] { compress(image); });
    return std::move(file_);
  }

 private:
  static constexpr std::size_t buffer_bytes = 16'384;

  static JpegWriter& of(j_compress_ptr jpeg) { return *static_cast<JpegWriter*>(jpeg->dest); }

  void flush(std::size_t count) {
    trap_.append(file_, buffer_.data(), count);
    next_output_byte = buffer_.data();
    free_in_buffer = buffer_.size();
  }

  void compress(ImageView image) {
    jpeg_create_compress(&jpeg_);
    jpeg_.dest = this;
    jpeg_.image_width = image.width;
    jpeg_.image_height = image.height;
    jpeg_.input_components = channel_count(image.format);
    jpeg_.in_color_space = image.format == PixelFormat::gray ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg_);  // Baseline, with 4:2:0 subsampling.
    jpeg_set_quality(&jpeg_, quality, TRUE);
    jpeg_start_compress(&jpeg_, TRUE);
    for (int y = 0; y < image.height; ++y) {
      auto* row = const_cast<JSAMPROW>(row_of(image, y));
      jpeg_write_scanlines(&jpeg_, &row, 1);
    }
    jpeg_finish_compress(&jpeg_);
  }

  std::string file_;
  std::array<JOCTET, buffer_bytes> buffer_{};
  ErrorTrap trap_{ErrorTrap::Work::encoding};
  jpeg_error_mgr errors_{};
  jpeg_compress_struct jpeg_{};
};

}  // namespace

Image decode_jpeg(std::string_view bytes, std::optional<Size> enough) {
  return JpegReader().read(bytes, enough);
}

ImageHeader jpeg_header(std::string_view start) {
  return JpegReader().header(start);
}

std::string encode_jpeg(ImageView image) {
  return JpegWriter().write(image);
}

}  // namespace gloam::media
