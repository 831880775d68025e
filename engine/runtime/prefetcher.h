#pragma once
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "engine/runtime/step_loader.h"

namespace weft {

/// Runs a StepLoader on a thread of its own, a fixed number of steps ahead of the step last taken.
///
/// How far it gets thus depends only on that step, so when all ranks stop at one step, all loaders do too.
class Prefetcher {
public:
  Prefetcher(StepLoader& loader, IndexRange steps, int ahead);

  std::unique_ptr<StepData> take();
  /// Waits for the steps that other ranks may have begun to load.
  void finish();

private:
  void run(std::int64_t first);

  StepLoader& loader_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::int64_t end_, allowedEnd_;
  std::deque<std::unique_ptr<StepData>> ready_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace weft
