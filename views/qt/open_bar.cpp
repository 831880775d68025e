#include "views/qt/open_bar.h"

#include "storage/run/run_reader.h"
#include "views/qt/widgets.h"

namespace weft {

OpenBar::OpenBar() : ProgressStrip("open") {
  patience_.setSingleShot(true);
  patience_.setInterval(std::chrono::milliseconds(300));
  connect(&patience_, &QTimer::timeout, this, &QWidget::show);
  connect(this, &ProgressStrip::cancelled, this, [this] {
    queue_.discard();
    waiting_.clear();
    tryNext(false);
  });
  connect(&queue_, &BackgroundQueue::failed, this, [this](const QString& message) {
    waiting_.pop_front();
    tryNext(false);
    emit failed(message);
  });
}

void OpenBar::add(const std::filesystem::path& file) {
  waiting_.push_back(absolute(file).lexically_normal());
  if (waiting_.size() == 1) tryNext(false);
}

void OpenBar::tryNext(bool together) {
  if (waiting_.empty()) {
    patience_.stop();
    hide();
    return;
  }
  setProgress(tr("Opening %1").arg(qtPath(waiting_.front().filename())), -1);
  patience_.start();
  queue_.submit([this, file = waiting_.front(), together] {
    const RunReader run(file);
    return [this, file, together] {
      waiting_.pop_front();
      tryNext(true);
      emit opened(file, together);
    };
  });
}

}  // namespace weft
