#pragma once
#include <QWidget>
#include <array>
#include <functional>

#include "views/scene/timeline/details.h"

class QBoxLayout;
class QLabel;
class QTreeWidget;

namespace weft {

/// The tables about what is selected on a timeline. Ctrl+C copies their selected lines.
class TimelineDetailsPane : public QWidget {
public:
  TimelineDetailsPane();

  std::function<void(const SpanPlace&)> onChosen;
  std::function<void()> onClosed;

  void setDetails(std::shared_ptr<const TimelineDetails> details);
  /// How the tables follow each other.
  void setOrientation(Qt::Orientation orientation);

private:
  void fill(QTreeWidget& tree, const TimelineDetails::Table& table);

  std::shared_ptr<const TimelineDetails> details_;
  QLabel* heading_;
  QBoxLayout* row_;
  std::array<QTreeWidget*, 2> trees_{};
};

}  // namespace weft
