#pragma once
#include <string_view>

namespace weft {

/// The files of resources/report.
std::string_view pageStyle();
std::string_view pageScript();

}  // namespace weft
