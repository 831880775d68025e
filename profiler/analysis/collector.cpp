#include "profiler/analysis/collector.h"

#include <fmt/format.h>

#include <stdexcept>

#include "profiler/analysis/run_recorder.h"
#include "profiler/analysis/trace_analysis.h"

namespace weft {
namespace {

// These bound the memory that catching up with long spools takes.
constexpr int kChunksOfAllRanks = 8;
constexpr std::int64_t kStepsAhead = 2;

struct Spool {
  SpoolReader reader;
  int rank = -1;
  bool refused = false;
  std::optional<std::int64_t> lostFromNs;
  SpoolReader::Backlog backlog;
};

}  // namespace

struct Collector::State {
  State(std::filesystem::path spoolFolder, RunWriter& runWriter)
      : folder(std::move(spoolFolder)), writer(runWriter), recorder(runWriter) {}

  void warn(int rank, std::string message) {
    recorder.log({0, wallClockNs(), rank, "warning", std::move(message)});
  }

  void findSpools() {
    if (std::ssize(claimed) == writer.ranks()) return;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error))
      if (const auto& path = entry->path(); path.extension() == ".spool")
        spools.try_emplace(path, Spool{SpoolReader(path)});
      else if (const std::optional<int> rank = rankOfFile(path, kUnrecordedExtension))
        goOnWithout(*rank);
    for (auto& [path, spool] : spools) {
      if (spool.rank >= 0 || spool.refused) continue;
      try {
        identify(spool);
      } catch (const std::invalid_argument& problem) {
        spool.refused = true;
        warn(-1, problem.what());
      }
    }
  }

  void goOnWithout(int rank) {
    if (rank >= writer.ranks() || !unrecorded.insert(rank).second) return;
    recorder.rank(rank).noteLoss();
    warn(rank, fmt::format("Rank {} is not recorded: the disk had no room for its spool.", rank));
  }

  void identify(Spool& spool) {
    const std::optional<SpoolSource>& source = spool.reader.source();
    if (!source) return;
    if (source->rank < 0 || source->rank >= writer.ranks() || !claimed.insert(source->rank).second)
      throw std::invalid_argument(
          fmt::format("Spool '{}' is left out: it is of rank {}, which this run of {} ranks does not have or "
                      "already has.",
                      spool.reader.path().string(), source->rank, writer.ranks()));
    spool.rank = source->rank;
    recorder.rank(spool.rank).setHost(source->host);
    writer.setFact({spool.rank, "host", source->host});
    writer.setFact({spool.rank, "pid", std::to_string(source->pid)});
  }

  /// The step that the file which is furthest behind has reached, among those that have more to read.
  std::int64_t slowestStep() {
    std::int64_t slowest = kNeverEnded;
    for (const auto& [path, spool] : spools) {
      if (spool.backlog.own) slowest = std::min(slowest, recorder.rank(spool.rank).reportedStep());
      if (spool.backlog.companion) slowest = std::min(slowest, recorder.rank(spool.rank).spansPassedStep());
    }
    return slowest;
  }

  /// If a spool has more, returns the newest step whose spans have all been read.
  std::optional<std::int64_t> readSpools() {
    // What is read of a step is held until all ranks' reports and spans have passed it.
    const auto chunksFor = [this, slowest = slowestStep()](bool hasBacklog, std::int64_t reached) {
      const bool ahead = hasBacklog && reached - kStepsAhead > slowest;
      return static_cast<std::uint64_t>(ahead ? 0 : std::max(kChunksOfAllRanks / writer.ranks(), 1));
    };
    std::optional<std::int64_t> passed;
    for (auto& [path, spool] : spools) {
      if (spool.rank < 0) continue;
      RankRecorder& rank = recorder.rank(spool.rank);
      spool.backlog =
          spool.reader.pollEach([&rank](const SpoolRecord& record) { replayRecord(record, rank); },
                                chunksFor(spool.backlog.own, rank.reportedStep()),
                                chunksFor(spool.backlog.companion, rank.spansPassedStep()));
      if (spool.backlog.own || spool.backlog.companion) {
        // A rank that is ahead begins the next step within this one, so that one's spans are needed too.
        const bool hasMoreSpans = spool.backlog.companion || !spool.reader.hasCompanion();
        passed =
            std::min(passed.value_or(kNeverEnded), hasMoreSpans ? rank.spansPassedStep() - 1 : kNeverEnded);
      } else if (!spool.lostFromNs && (spool.reader.dropped() > 0 || spool.reader.damaged() > 0)) {
        spool.lostFromNs = rank.noteLoss();
        warn(spool.rank,
             fmt::format("Records of rank {} are being lost: {}. Its time from here on is 'unknown'.",
                         spool.rank, lossReason(spool)));
      }
    }
    return passed;
  }

  static std::string lossReason(const Spool& spool) {
    const std::string name = spool.reader.path().string();
    if (spool.reader.damaged() > 0) return fmt::format("its spool '{}' is damaged", name);
    return fmt::format("the disk has no room for its spool '{}'", name);
  }

  void collect() {
    findSpools();
    for (bool more = true; more;) {
      more = readSpools().has_value();
      const std::optional<std::int64_t> whole = recorder.newestWholeStep();
      if (!whole) continue;
      // Spans that were written just before a step's report may have been missed by the pass that found it.
      const std::optional<std::int64_t> passed = readSpools();
      recorder.writeSteps(std::min(*whole, passed.value_or(*whole)));
      more = passed.has_value();
    }
  }

  News takeNews() {
    News news = recorder.takeNews();
    // Several ranks may report the same checkpoint.
    std::erase_if(news.checkpoints, [this](const CheckpointRow& saved) {
      if (latestCheckpoint && saved.nextStep <= latestCheckpoint->nextStep) return true;
      latestCheckpoint = saved;
      return false;
    });
    return news;
  }

  std::filesystem::path folder;
  RunWriter& writer;
  RunRecorder recorder;
  std::map<std::filesystem::path, Spool> spools;
  std::set<int> claimed, unrecorded;
  std::optional<CheckpointRow> latestCheckpoint;
};

Collector::Collector(std::filesystem::path spoolFolder, RunWriter& writer)
    : state_(std::make_unique<State>(std::move(spoolFolder), writer)) {}

Collector::~Collector() = default;

Collector::News Collector::poll() {
  state_->collect();
  state_->writer.commit();
  return state_->takeNews();
}

void Collector::log(int rank, LogLevel level, std::string_view message) {
  state_->writer.addLog({0, wallClockNs(), rank, std::string(toString(level)), std::string(message)});
}

std::optional<StepRow> Collector::latestStep() const { return state_->recorder.latestStep(); }

std::optional<CheckpointRow> Collector::latestCheckpoint() const { return state_->latestCheckpoint; }

std::optional<SpanRow> Collector::openSpan(int rank) const { return state_->recorder.rank(rank).openSpan(); }

std::string Collector::lastError(int rank) const { return state_->recorder.rank(rank).lastError(); }

Collector::News Collector::finish(RunState state, std::string_view message) {
  state_->collect();
  RunRecorder& recorder = state_->recorder;
  // Writers that have ended add nothing between two passes, so this is every step that all of them reported.
  if (const auto whole = recorder.newestWholeStep()) recorder.writeSteps(*whole);
  recorder.closeSpans();
  for (const auto& [path, spool] : state_->spools) {
    if (!spool.lostFromNs) continue;
    LossRow loss{spool.rank, *spool.lostFromNs, recorder.lastTimeNs(), std::nullopt,
                 State::lossReason(spool)};
    if (spool.reader.damaged() == 0) loss.records = static_cast<std::int64_t>(spool.reader.dropped());
    state_->writer.addLoss(loss);
  }
  analyzeTrace(state_->writer);
  state_->writer.finish(state, message);
  return state_->takeNews();
}

std::string describe(const SpanRow& span) {
  std::vector<std::string> details;
  if (span.step >= 0) details.push_back(fmt::format("step {}", span.step));
  if (span.microbatch >= 0) details.push_back(fmt::format("microbatch {}", span.microbatch));
  if (span.peer >= 0) details.push_back(fmt::format("with rank {}", span.peer));
  if (details.empty()) return fmt::format("\"{}\"", span.name);
  return fmt::format("\"{}\" ({})", span.name, fmt::join(details, ", "));
}

}  // namespace weft
