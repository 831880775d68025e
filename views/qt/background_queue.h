#pragma once
#include <QElapsedTimer>
#include <QObject>
#include <QThreadPool>
#include <chrono>
#include <cstdint>
#include <functional>

namespace weft {

/// How long to wait before reading a live run again. Reading shares its cores with training, so it rests ten
/// times as long as it worked, and at least a second.
std::chrono::milliseconds restAfter(std::chrono::milliseconds work);
std::chrono::milliseconds restAfter(const QElapsedTimer& work);

/// Keeps slow work off the window's thread. Work that has not begun gives way to newer work.
class BackgroundQueue : public QObject {
  Q_OBJECT
public:
  /// Runs on another thread, so it must own what it uses. What it returns is called on this object's thread.
  using Work = std::function<std::function<void()>()>;

  BackgroundQueue();
  /// Waits for work that has begun.
  ~BackgroundQueue() override;

  void submit(Work work);
  /// Drops the results of all work submitted so far.
  void discard();
  /// Whether the latest work has yet to be delivered.
  bool busy() const { return delivered_ != submitted_; }

signals:
  /// Work threw an exception.
  void failed(const QString& message);

private:
  QThreadPool pool_;
  std::uint64_t generation_ = 0, submitted_ = 0, delivered_ = 0;
};

}  // namespace weft
