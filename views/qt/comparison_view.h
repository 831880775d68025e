#pragma once
#include <QTimer>
#include <filesystem>
#include <vector>

#include "views/qt/background_queue.h"
#include "views/qt/chart_widget.h"

class QComboBox;

namespace weft {

/// Sets runs against the first of them, and keeps up while any is live.
class ComparisonView : public QWidget {
  Q_OBJECT
public:
  explicit ComparisonView(Renderer renderer);

  void compare(std::vector<std::filesystem::path> files);
  /// What `run` is being set against; empty if nothing.
  std::filesystem::path baselineOf(const std::filesystem::path& run) const;
  /// Offers a run as a baseline.
  void addChoice(const QString& title, const std::filesystem::path& file);
  void setTheme(Theme theme) { chart_->setTheme(theme); }

signals:
  void baselineChosen(const std::filesystem::path& file);

private:
  void refresh();

  QComboBox* baseline_;
  ChartWidget* chart_;
  std::vector<std::filesystem::path> files_;
  QTimer timer_;
  BackgroundQueue queue_;
};

}  // namespace weft
