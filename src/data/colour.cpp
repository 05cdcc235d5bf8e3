#include "data/colour.h"

#include <algorithm>
#include <cmath>

#include "darknet/option_ranges.h"

namespace gloam::data {
namespace {

// By value, unlike std::min and std::max, so that each becomes one vector instruction.
float lesser(float a, float b) {
  return a < b ? a : b;
}

float greater(float a, float b) {
  return a > b ? a : b;
}

float within_unit(float value) {
  return lesser(greater(value, 0), 1);
}

/// With the hue h in sixths of a turn, a channel is the value less the chroma times a trapezoid in
/// h. So the way to HSV and back needs one division and no branch.
template <int Channels>
void shift_hsv(std::span<float> pixels, const Colour colour) {
  const float turn = 6 * (colour.hue - std::round(colour.hue));
  const float chroma_gain = colour.saturation * colour.exposure;
  for (std::size_t i = 0; i < pixels.size() / Channels; ++i) {
    float* const pixel = pixels.data() + i * Channels;
    const float red = pixel[0];
    const float green = pixel[1];
    const float blue = pixel[2];
    const float value = greater(red, greater(green, blue));
    const float chroma = value - lesser(red, lesser(green, blue));

    const float unless_red = value == green ? blue - red + 2 * chroma : red - green + 4 * chroma;
    float hue = (value == red ? green - blue : unless_red) / greater(chroma, 1e-20F) + turn;
    hue += hue < 0 ? 6.0F : 0.0F;
    hue -= hue >= 6 ? 6.0F : 0.0F;

    const float top = value * colour.exposure;
    const float depth = chroma * chroma_gain;
    pixel[0] = within_unit(top - depth * within_unit(2 - std::abs(hue - 3)));
    pixel[1] = within_unit(top - depth * within_unit(std::abs(hue - 2) - 1));
    pixel[2] = within_unit(top - depth * within_unit(std::abs(hue - 4) - 1));
  }
}

/// R(s) and R(1/s) reach equally far, so both are allowed.
float colour_factor(const darknet::Section& net, std::string_view key) {
  const float factor = net.number(key, 1);
  if (factor < 0.001F || factor > 1000) {
    net.reject(key, "must be a factor from 0.001 to 1000, such as 1.5; 1 changes nothing");
  }
  return factor;
}

}  // namespace

ColourRange::ColourRange(const darknet::Section& net)
    : limits_{darknet::amount(net, "hue", 0), colour_factor(net, "saturation"),
              colour_factor(net, "exposure")} {
  if (limits_.hue > 1000) net.reject("hue", "is in turns, so 0.5 already reaches every colour");
}

Colour ColourRange::draw(Draws& draws) const {
  return {draws.uniform(-limits_.hue, limits_.hue), draws.scale(limits_.saturation),
          draws.scale(limits_.exposure)};
}

void recolour(std::span<float> pixels, int channels, const Colour& colour) {
  if (colour == Colour{}) return;
  if (channels == 3) {
    shift_hsv<3>(pixels, colour);
  } else if (channels == 4) {
    shift_hsv<4>(pixels, colour);
  } else {
    const float exposure = colour.exposure;
    for (float& grey : pixels) grey = within_unit(grey * exposure);
  }
}

}  // namespace gloam::data
