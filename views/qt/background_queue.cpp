#include "views/qt/background_queue.h"

namespace weft {

std::chrono::milliseconds restAfter(std::chrono::milliseconds work) {
  return std::max(std::chrono::milliseconds(1000), 10 * work);
}

std::chrono::milliseconds restAfter(const QElapsedTimer& work) {
  return restAfter(std::chrono::milliseconds(work.elapsed()));
}

BackgroundQueue::BackgroundQueue() { pool_.setMaxThreadCount(1); }

BackgroundQueue::~BackgroundQueue() {
  pool_.clear();
  pool_.waitForDone();
}

void BackgroundQueue::submit(Work work) {
  pool_.clear();
  pool_.start([this, work = std::move(work), generation = generation_, number = ++submitted_] {
    std::function<void()> deliver;
    try {
      deliver = work();
    } catch (const std::exception& error) {
      deliver = [this, message = QString::fromUtf8(error.what())] { emit failed(message); };
    }
    QMetaObject::invokeMethod(
        this,
        [this, deliver, generation, number] {
          if (generation != generation_) return;
          delivered_ = number;
          deliver();
        },
        Qt::QueuedConnection);
  });
}

void BackgroundQueue::discard() {
  pool_.clear();
  ++generation_;
  delivered_ = submitted_;
}

}  // namespace weft
