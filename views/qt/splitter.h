#pragma once
#include <QSplitter>
#include <utility>
#include <vector>

namespace weft {

/// Widgets that share the room by weight, until the user moves a border.
QSplitter* splitterOf(Qt::Orientation orientation, const std::vector<std::pair<QWidget*, int>>& parts);

}  // namespace weft
