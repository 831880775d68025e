#pragma once
#include <QTimer>
#include <deque>
#include <filesystem>

#include "views/qt/background_queue.h"
#include "views/qt/progress_strip.h"

namespace weft {

/// Tries run files in the background before they are shown, so that one that is refused displaces nothing.
/// It appears only if that takes a while, as for a locked file.
class OpenBar : public ProgressStrip {
  Q_OBJECT
public:
  OpenBar();
  void add(const std::filesystem::path& file);

signals:
  /// `together` if it was added while the one before was still waiting.
  void opened(const std::filesystem::path& file, bool together);
  void failed(const QString& message);

private:
  void tryNext(bool together);

  std::deque<std::filesystem::path> waiting_;
  QTimer patience_;
  BackgroundQueue queue_;
};

}  // namespace weft
