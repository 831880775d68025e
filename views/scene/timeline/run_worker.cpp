#include "views/scene/timeline/run_worker.h"

#include <utility>

namespace weft {

void RunWorker::submit(Work work) {
  cancel();
  busy_ = true;
  {
    const std::scoped_lock lock(mutex_);
    waiting_ = std::move(work);
  }
  submitted_.notify_one();
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& ending) { serve(ending); });
}

void RunWorker::cancel() {
  if (!std::exchange(busy_, false)) return;
  const std::scoped_lock lock(mutex_);
  std::exchange(stop_, {}).request_stop();
  waiting_ = nullptr;
  result_ = nullptr;
}

void RunWorker::deliver() {
  std::unique_lock lock(mutex_);
  const std::function<void()> result = std::exchange(result_, nullptr);
  lock.unlock();
  if (!result) return;
  busy_ = false;
  result();
}

void RunWorker::serve(const std::stop_token& ending) {
  std::optional<RunReader> run;
  std::unique_lock lock(mutex_);
  while (submitted_.wait(lock, ending, [this] { return waiting_ != nullptr; })) {
    const Work work = std::exchange(waiting_, nullptr);
    const std::stop_token stop = stop_.get_token();
    lock.unlock();
    std::function<void()> result;
    try {
      if (!run) run.emplace(file_);
      result = work(*run, stop);
    } catch (const std::exception& error) {
      run.reset();
      result = [this, message = std::string(error.what())] { host_.failed(message); };
    }
    lock.lock();
    if (stop.stop_requested()) continue;
    result_ = std::move(result);
    lock.unlock();
    if (host_.wake) host_.wake();
    lock.lock();
  }
}

}  // namespace weft
