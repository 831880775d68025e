#pragma once
#include <cstdint>
#include <vector>

namespace weft {

class RunContext;
class RunView;
struct RunOutline;

/// Where a view's dock begins.
enum class DockPlace : std::uint8_t {
  Main,   ///< A tab of the large area.
  Upper,  ///< The same, but above that area while the window is split.
  Side,   ///< A narrow column on the left.
};

struct ViewKind {
  const char* id;  ///< What a Pick names. The view's widget is ID + "View", and its dock ID + "Dock".
  const char* title;
  DockPlace place;
  /// Whether a run has anything for it. If not, its tab is left out.
  bool (*appliesTo)(const RunOutline& run);
  RunView* (*make)(RunContext& context);
};

/// In the order of their tabs.
std::vector<ViewKind> builtinViews();

}  // namespace weft
