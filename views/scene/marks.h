#pragma once
#include <string>
#include <vector>

#include "views/scene/scene.h"

namespace weft {

/// The opacity of what is not selected or not matched, beside what is.
inline constexpr float kDimmed = 0.25F;

/// Adds the parts of `line` that lie in `bounds`.
void addLineIn(Scene& scene, const Polyline& line, const Box& bounds);
/// The same, with a head on its last point if that lies in `bounds`.
void addArrow(Scene& scene, const Polyline& line, const Box& bounds);

enum class Marker : std::uint8_t { Dot, Diamond, TriangleDown };
void addMarker(Scene& scene, Point center, Marker marker, Ink ink, float radius = 4);

/// A frame two pixels wide around `box`, over all shapes added so far.
void addHighlight(Scene& scene, const Box& box, const Box& bounds, Ink ink = Ink::Text);
/// The tint and edges that mark a selected stretch from `left` to `right` of `plot`.
void addSelectionBand(Scene& scene, float left, float right, const Box& plot);
/// Fades the shapes that are already in `box`.
void addVeil(Scene& scene, const Box& box);

/// The colours of heatInk in a row, between the texts for its two ends, on the line that starts at
/// `topLeft`. Returns the x after it.
float addHeatKey(Scene& scene, Point topLeft, const std::string& low, const std::string& high);

/// Adds all of `part` with its top left at `offset`. Its plot, ruler and brush are left behind.
void place(Scene& into, Scene part, Point offset);

}  // namespace weft
