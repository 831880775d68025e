#pragma once
#include "views/report/report.h"

namespace weft {

/// The SheetPainter for writeReport: a PDF of all the sheets, or a PNG of the first. It needs a
/// QGuiApplication, which may be on the platform "offscreen", and runs on any thread. Throws
/// std::runtime_error.
void paintReportFile(const std::vector<Sheet>& sheets, const std::string& title, Theme theme,
                     const std::filesystem::path& file);

}  // namespace weft
