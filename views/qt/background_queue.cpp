#include "views/qt/background_queue.h"

namespace weft {

std::chrono::milliseconds restAfter(const QElapsedTimer& work) {
  return std::chrono::milliseconds(std::max<qint64>(1000, 10 * work.elapsed()));
}

BackgroundQueue::BackgroundQueue() { pool_.setMaxThreadCount(1); }

BackgroundQueue::~BackgroundQueue() {
  pool_.clear();
  pool_.waitForDone();
}

void BackgroundQueue::submit(Work work) {
  pool_.clear();
  pool_.start([this, work = std::move(work), generation = generation_] {
    std::function<void()> deliver;
    try {
      deliver = work();
    } catch (const std::exception& error) {
      deliver = [this, message = QString::fromUtf8(error.what())] { emit failed(message); };
    }
    QMetaObject::invokeMethod(
        this,
        [this, deliver, generation] {
          if (generation == generation_) deliver();
        },
        Qt::QueuedConnection);
  });
}

void BackgroundQueue::discard() {
  pool_.clear();
  ++generation_;
}

}  // namespace weft
