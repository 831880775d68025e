#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "views/scene/scene.h"

namespace weft {

/// `text` made safe as the content or the quoted attribute of an HTML or SVG element.
std::string escapedMarkup(std::string_view text);

/// CSS declarations that give each ink its colour, as the variables that `inkVariable` names.
std::string inkDeclarations(Theme theme);
std::string inkVariable(Ink ink);

/// The patterns that scenes need, once in a page, in colours from `inkDeclarations`.
std::string inlineSvgDefinitions();
/// An <svg> element for an HTML page. Tooltips are in `data-tip` attributes.
std::string inlineSvg(const Scene& scene, std::string_view description);

/// A whole SVG file of the scenes, in rows as wide as the widest, in fixed colours that any editor can read.
std::string svgDocument(const std::vector<Scene>& scenes, Theme theme);

}  // namespace weft
