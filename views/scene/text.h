#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "views/scene/scene.h"

namespace weft {

/// `text` as valid UTF-8, with U+FFFD for broken bytes and for control characters other than tab and newline.
/// Carriage returns are dropped.
std::string printable(std::string_view text);

/// The width in DejaVu Sans. Few fonts are wider, so what fits by this measure fits in any painter.
float textWidth(std::string_view text, Weight weight = Weight::Regular);

/// `text` as one printable line, cut with an ellipsis to fit `width`; empty if nothing fits.
std::string elided(std::string_view text, float width, Weight weight = Weight::Regular);

/// Breaks `text` at newlines, and at spaces where a line would pass `width`.
std::vector<std::string> wrapped(std::string_view text, float width, Weight weight = Weight::Regular);

}  // namespace weft
