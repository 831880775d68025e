// A run's length must cost its readers a little for each step, and nothing for each rank in each step.
#include <malloc.h>

#include <QTest>
#include <atomic>
#include <cstdlib>
#include <deque>

#include "profiler/analysis/collector.h"
#include "profiler/analysis/comparison.h"
#include "profiler/analysis/summary.h"
#include "profiler/capture/spool_observer.h"
#include "storage/spool/spool_format.h"
#include "tests/synthetic/scratch.h"
#include "tests/synthetic/synthetic_run.h"
#include "views/report/tensorboard.h"

using namespace weft;

namespace {

// SQLite's memory is not counted: its caches are bounded.
std::atomic<std::int64_t> heldBytes, mostBytes;

void release(void* block) {
  heldBytes -= static_cast<std::int64_t>(malloc_usable_size(block));
  std::free(block);
}

std::int64_t peakBytesOf(const std::function<void()>& work) {
  const std::int64_t before = mostBytes = heldBytes.load();
  work();
  return mostBytes - before;
}

constexpr std::int64_t kMostBytesAStep = 800;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  void* block = std::malloc(std::max<std::size_t>(size, 1));
  if (block == nullptr) throw std::bad_alloc();
  mostBytes = std::max(mostBytes.load(), heldBytes += static_cast<std::int64_t>(malloc_usable_size(block)));
  return block;
}
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(size);
}
[[gnu::noinline]] void operator delete(void* block) noexcept { release(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*size*/) noexcept { release(block); }

class LongRunTest : public QObject {
  Q_OBJECT
private slots:
  void readersHoldNoRowForEachRankAndStep() {
    constexpr std::int64_t kShort = 50, kLong = 200;
    const Scratch folder;
    for (const std::int64_t steps : {kShort, kLong})
      writeSyntheticRun(folder / std::to_string(steps),
                        {.dp = 16, .microbatches = 2, .steps = steps, .live = false});
    const RunReader shorter(folder / std::to_string(kShort)), longer(folder / std::to_string(kLong));
    const std::map<std::string, std::function<void(const RunReader&)>> readers{
        {"summary", [](const RunReader& run) { summarize(run); }},
        {"diff", [](const RunReader& run) { compareRuns(run, run); }},
        {"tensorboard", [&](const RunReader& run) { TensorBoardLog(run, folder / "board").catchUp(true); }}};
    for (const auto& reader : readers) {
      const std::int64_t few = peakBytesOf([&] { reader.second(shorter); });
      const std::int64_t aStep = (peakBytesOf([&] { reader.second(longer); }) - few) / (kLong - kShort);
      QVERIFY2(few > 0 && aStep < kMostBytesAStep,
               (reader.first + " holds " + std::to_string(aStep) + " bytes a step").c_str());
    }
  }

  void aCollectorCatchesUpInBoundedMemory_data() {
    QTest::addColumn<bool>("damaged");
    QTest::newRow("whole") << false;
    QTest::newRow("one rank's spans are cut short") << true;
  }
  /// A rank's reports are smaller than its spans, so at one pace they would be read far ahead.
  void aCollectorCatchesUpInBoundedMemory() {
    QFETCH(bool, damaged);
    constexpr std::int64_t kShort = 3000, kLong = 7000;  // Both fill what is read at once.
    const auto peakFor = [damaged](std::int64_t steps) {
      const SyntheticJob job{.dp = 5, .pp = 1, .microbatches = 1, .steps = steps, .kernelsPerAction = 8};
      const Scratch folder;
      std::deque<SpoolObserver> observers;
      std::vector<Observer*> ranks(job.ranks());
      for (int rank = 0; rank < job.ranks(); ++rank)
        ranks[rank] = &observers.emplace_back(folder / "spools", rank, spoolLimitBytes());
      playSyntheticJob(job, ranks);
      const std::string spans = observers.front().path().string() + spool::kDetailSuffix;
      observers.clear();
      if (damaged) std::filesystem::resize_file(spans, 8 * spool::kChunkBytes);
      RunWriter writer(folder / "a.weft", describeSyntheticJob(job));
      Collector collector(folder / "spools", writer);
      std::int64_t collected = 0;
      const std::int64_t peak = peakBytesOf([&] { collected = std::ssize(collector.poll().steps); });
      return std::pair(collected, peak);
    };
    const auto [fewSteps, few] = peakFor(kShort);
    const auto [manySteps, many] = peakFor(kLong);
    QVERIFY(fewSteps == kShort && manySteps == kLong);
    const std::int64_t aStep = (many - few) / (kLong - kShort);
    QVERIFY2(aStep < kMostBytesAStep, ("It holds " + std::to_string(aStep) + " bytes a step").c_str());
  }
};

QTEST_APPLESS_MAIN(LongRunTest)
#include "long_run_test.moc"
