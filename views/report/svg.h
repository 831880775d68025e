#pragma once
#include <string>
#include <string_view>

#include "views/report/sheets.h"

namespace weft {

/// `text` made safe as the content or the quoted attribute of an HTML or SVG element.
std::string escapedMarkup(std::string_view text);

/// CSS declarations that give each ink its colour, as the variables that `inkVariable` names.
std::string inkDeclarations(Theme theme);
std::string inkVariable(Ink ink);

/// The patterns that scenes need, once in a page, in colours from `inkDeclarations`.
std::string inlineSvgDefinitions();
/// An <svg> element for an HTML page. Tooltips are in `data-tip` attributes, those of the largest areas
/// first, up to about `tooltipBytes`.
std::string inlineSvg(const Scene& scene, std::string_view description, std::size_t tooltipBytes);

/// A whole SVG file in fixed colours that any editor can read.
std::string svgDocument(const Sheet& sheet, Theme theme);

}  // namespace weft
