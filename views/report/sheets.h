#pragma once
#include "views/scene/scene.h"

namespace weft {

struct ReportContent;

struct PlacedScene {
  Scene scene;
  Point at;
  float scale = 1;
};

/// Scenes on a page of a fixed size. Their tooltips last as long as the content that they came from.
struct Sheet {
  Size size;
  std::vector<PlacedScene> parts;
};

/// The whole report as one tall picture.
Sheet posterOf(const ReportContent& content);
/// The report on numbered pages in the shape of A4 lying on its side. No chart or line is cut in two.
std::vector<Sheet> pagesOf(const ReportContent& content);

}  // namespace weft
