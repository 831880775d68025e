#include "views/scene/theme.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace weft {
namespace {

struct Shades {
  std::uint32_t light, dark;
};

constexpr std::array<Shades, kInkCount> kShades{{
    {0xffffff, 0x16191e},  // Background
    {0xf3f5f7, 0x1f232a},  // Panel
    {0xe2e6ea, 0x2c323b},  // Grid
    {0xa5adb8, 0x59626f},  // Axis
    {0x5d6673, 0x9aa4b2},  // Muted
    {0x1b2028, 0xe4e8ee},  // Text
    {0x0072b2, 0x56b4e9},  // Accent
    {0x007a59, 0x3ccf9f},  // Good
    {0xb84300, 0xff8f57},  // Bad
    {0x0072b2, 0x1778b8},  // Blue
    {0x56b4e9, 0x56b4e9},  // Sky
    {0x009e73, 0x14a87e},  // Green
    {0x8fd9bf, 0x8fd9bf},  // Mint
    {0xe69f00, 0xe6a623},  // Orange
    {0xd55e00, 0xde6c14},  // Vermilion
    {0xcc79a7, 0xcc79a7},  // Pink
    {0xc9b74d, 0xddcc77},  // Sand
    {0x5546b0, 0x7566d0},  // Indigo
    {0x949ca8, 0x8a93a0},  // Grey
    {0xb2182b, 0xff6b81},  // Critical
    {0x1b2028, 0xf0e442},  // Match
    {0x882255, 0xe79ad0},  // Note
    {0xf4f9d8, 0x2b2147},  // Heat0
    {0xdff2b4, 0x453581},  // Heat1
    {0xb9e3b6, 0x3b528b},  // Heat2
    {0x7fcdbb, 0x2c728e},  // Heat3
    {0x41b6c4, 0x1f8a88},  // Heat4
    {0x1a85b8, 0x28ae80},  // Heat5
    {0x225ea8, 0x5ec962},  // Heat6
    {0x253494, 0xaddc30},  // Heat7
    {0x081d58, 0xfde725},  // Heat8
    {0x0c0f13, 0x0c0f13},  // Black
    {0xffffff, 0xffffff},  // White
}};

}  // namespace

Rgb colorOf(Ink ink, Theme theme) {
  const Shades shades = kShades.at(static_cast<std::size_t>(ink));
  const std::uint32_t value = theme == Theme::Dark ? shades.dark : shades.light;
  return {static_cast<std::uint8_t>(value >> 16), static_cast<std::uint8_t>(value >> 8),
          static_cast<std::uint8_t>(value)};
}

std::string hexColorOf(Ink ink, Theme theme) {
  const Rgb color = colorOf(ink, theme);
  return fmt::format("#{:02x}{:02x}{:02x}", color.red, color.green, color.blue);
}

Ink labelInkOn(Ink fill) {
  if (fill >= Ink::Heat0 && fill <= Ink::Heat4) return Ink::Text;
  if (fill >= Ink::Critical && fill <= Ink::Heat8) return Ink::Background;
  return fill == Ink::Blue || fill == Ink::Indigo ? Ink::White : Ink::Black;
}

Ink heatInk(double share) {
  const int level = share > 0 ? static_cast<int>(std::min(share * kHeatLevels, kHeatLevels - 1.0)) : 0;
  return static_cast<Ink>(static_cast<int>(Ink::Heat0) + level);
}

Ink seriesInk(std::size_t index) {
  constexpr std::array kSeries{Ink::Orange, Ink::Pink,   Ink::Green,    Ink::Sky,
                               Ink::Sand,   Ink::Indigo, Ink::Vermilion};
  return kSeries.at(index % kSeries.size());
}

}  // namespace weft
