#pragma once
#include <cstddef>
#include <cstdint>
#include <string>

namespace weft {

/// Scenes name their colours, so that one scene serves both themes.
enum class Ink : std::uint8_t {
  Background,
  Panel,
  Grid,
  Axis,
  Muted,
  Text,
  Accent,
  Good,
  Bad,
  // Okabe and Ito's palette for colour-blind readers, with a few of Paul Tol's colours.
  Blue,
  Sky,
  Green,
  Mint,
  Orange,
  Vermilion,
  Pink,
  Sand,
  Indigo,
  Grey,
  // Marks over the data: the critical path, what a search found, and notes.
  Critical,
  Match,
  Note,
  // From least to most; see heatInk.
  Heat0,
  Heat1,
  Heat2,
  Heat3,
  Heat4,
  Heat5,
  Heat6,
  Heat7,
  Heat8,
  // Labels on top of those.
  Black,
  White,
};
inline constexpr std::size_t kInkCount = static_cast<std::size_t>(Ink::White) + 1;

enum class Theme : std::uint8_t { Light, Dark };

struct Rgb {
  std::uint8_t red = 0, green = 0, blue = 0;
};

Rgb colorOf(Ink ink, Theme theme);
/// As "#rrggbb".
std::string hexColorOf(Ink ink, Theme theme);
/// The ink for text on a solid shape of `fill`.
Ink labelInkOn(Ink fill);
/// Colours for things with no colour of their own, such as encoders. They repeat after seven.
Ink seriesInk(std::size_t index);

inline constexpr int kHeatLevels = 9;
/// A scale for `share` from 0 to 1 that stands out from the background more and more, in either theme.
Ink heatInk(double share);

}  // namespace weft
