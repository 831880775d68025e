// What capture costs: a host span through the C API, and always-on recording of a job.
// Usage: capture_cost_bench [JOB.toml [WORKER]]; with a job, it also trains it and weighs its records.
#include <dlfcn.h>
#include <fmt/core.h>

#include <ctime>
#include <thread>

#include "profiler/analysis/collector.h"
#include "profiler/analysis/statistics.h"
#include "profiler/capture/capture_settings.h"
#include "profiler/capture/spool_observer.h"
#include "profiler/capture/spool_records.h"
#include "profiler/capture/weft_capture.h"
#include "profiler/session/session.h"
#include "tests/synthetic/scratch.h"

namespace {

using namespace weft;
using namespace std::chrono_literals;

template <class Work>
double nsEach(int count, const Work& work) {
  const std::int64_t startNs = wallClockNs();
  for (int index = 0; index < count; ++index) work();
  return static_cast<double>(wallClockNs() - startNs) / count;
}

double processCpuNs() { return 1e9 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void timeTheCApi() {
  const Scratch folder;
  setenv(capture::kFolderVariable, folder.path().c_str(), 1);
  void* library = dlopen(WEFT_BIN_DIR "/../lib/libweft_capture.so", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto push = reinterpret_cast<decltype(&weftRangePush)>(dlsym(library, "weftRangePush"));
  const auto pop = reinterpret_cast<decltype(&weftRangePop)>(dlsym(library, "weftRangePop"));
  const auto stop = reinterpret_cast<decltype(&weftCaptureStop)>(dlsym(library, "weftCaptureStop"));

  const auto compare = [&](std::string_view name, int spans, int rounds) {
    std::vector<double> clock, span, cpu;
    for (int round = 0; round < rounds; ++round) {
      std::this_thread::sleep_for(5ms);
      clock.push_back(nsEach(spans, [] {
        const auto start = wallClockNs();
        return wallClockNs() - start;
      }));
      const double cpuStartNs = processCpuNs();
      span.push_back(nsEach(spans, [&] {
        push("attention forward");
        pop();
      }));
      cpu.push_back((processCpuNs() - cpuStartNs) / spans);
    }
    fmt::print("{:<24} {:>9.1f} ns {:>17.1f} ns {:>6.2f}x {:>17.1f} ns\n", name, medianOf(span),
               medianOf(clock), medianOf(span) / medianOf(clock), medianOf(cpu));
  };
  fmt::print("{:<24} {:>12} {:>20} {:>7} {:>20}\n", "median of rounds", "whole span", "two clock_gettime",
             "ratio", "CPU of all threads");
  compare("bursts of 5,000 spans", 5000, 101);
  compare("500,000 without pause", 500000, 7);
  stop();
  compare("outside the window", 5000, 101);
  unsetenv(capture::kFolderVariable);
}

/// CPU time of a worker's span, with its clock reads and its share of the thread that allocates ahead.
double workerSpanCpuNs() {
  constexpr int kSpans = 500000;
  const Scratch folder;
  SpoolObserver spool(folder.path(), 0);
  const SpanInfo span{.name = "wait recv pipeline", .step = 100, .traffic = "pipeline", .bytes = 4 << 20};
  const double startNs = processCpuNs();
  nsEach(kSpans, [&] {
    spool.begin(SpanTrack::Main, span, wallClockNs());
    spool.end(SpanTrack::Main, wallClockNs());
  });
  return (processCpuNs() - startNs) / kSpans;
}

/// Two runs differ by more than capture costs, so its parts are measured and added up instead.
void weighAJob(const char* job, const char* worker) {
  constexpr int kWarmUp = 3;
  const Scratch folder;
  SessionOptions options{.runFile = folder / "run.weft"};
  options.workers.program = worker;
  Session session(loadJobSource(job, {"train.steps=40"}), options);
  const auto cpuAfter = [&](std::int64_t steps) {
    while (session.status().nextStep < steps && !session.status().ended()) std::this_thread::sleep_for(100ms);
    return std::pair(processCpuNs(), static_cast<double>(wallClockNs()));
  };
  const auto [firstCpuNs, firstNs] = cpuAfter(kWarmUp);
  const auto [lastCpuNs, lastNs] = cpuAfter(38);
  cpuAfter(INT64_MAX);
  throwIfUnsuccessful(session.status());

  const RunReader run(options.runFile);
  const auto number = [&](std::string_view sql) { return std::get<double>(run.query(sql).rows.at(0).at(0)); };
  const double ranks = run.info().ranks;
  const double stepNs =
      number(fmt::format("SELECT avg(end_ns - start_ns) FROM steps WHERE step >= {}", kWarmUp));
  // Each other record is counted as a whole span, which is two.
  const double records = number(
                             "SELECT 1.0 * ((SELECT count(*) FROM spans) + (SELECT count(*) FROM loads) + "
                             "(SELECT count(*) FROM transfers) + (SELECT count(*) FROM counters)) / count(*) "
                             "FROM steps") /
                         ranks;
  const double spanNs = workerSpanCpuNs();
  const double inWorker = records * spanNs / stepNs,
               collector = (lastCpuNs - firstCpuNs) / (lastNs - firstNs);
  fmt::print("\n{} ranks, {:.1f} ms a step, {:.0f} records a rank and step at {:.0f} ns of CPU each\n", ranks,
             stepNs / 1e6, records, spanNs);
  fmt::print("in each worker                          {:.4f}% of a step\n", 100 * inWorker);
  fmt::print("the collector                           {:.3f}% of one core\n", 100 * collector);
  fmt::print("both, if all its time stalls every rank {:.3f}%\n", 100 * (inWorker + collector));
}

}  // namespace

int main(int argc, char** argv) {
  timeTheCApi();
  if (argc > 1) weighAJob(argv[1], argc > 2 ? argv[2] : "");
}
