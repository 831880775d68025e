#include "profiler/analysis/trace/rank_trace.h"

#include <fnmatch.h>

#include <array>
#include <charconv>
#include <utility>

namespace weft {
namespace {

constexpr std::string_view kStepPrefix = "ProfilerStep#";

template <class Integer>
Integer numberIn(std::string_view text) {
  Integer value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// For kernels that come without one: "ncclDevKernel_AllReduce_Sum_f32" is an "all_reduce".
std::string_view operationIn(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kOperations{
      {{"AllReduce", "all_reduce"},
       {"AllGather", "all_gather"},
       {"ReduceScatter", "reduce_scatter"},
       {"Broadcast", "broadcast"},
       {"SendRecv", "send_recv"},
       {"_Reduce", "reduce"}}};
  for (const auto& [part, operation] : kOperations)
    if (name.find(part) != std::string_view::npos) return operation;
  return name.starts_with("gloo:") ? name.substr(name.find(':') + 1) : name;
}

class TraceReader {
public:
  TraceReader(const RunReader& run, const TraceRules& rules, Trace& trace)
      : run_(run), rules_(rules), trace_(trace) {
    for (std::size_t id = 0; id < trace.names.size(); ++id) {
      const std::string& text = trace.names[id];
      if (text.starts_with(kStepPrefix) || isDataLoader(text) || text == "step" || text == "data")
        landmarks_.push_back(static_cast<NameId>(id));
    }
    communicates_.resize(trace.names.size());
  }

  void read(RankTrace& rank) {
    rank.stepMarks.clear();
    dataWaits_.clear();
    run_.scan({.rank = rank.rank, .host = false}, [&](const NewSpan& span, TrackKind /*track*/) {
      if (!span.instant) takeDeviceSpan(rank, span);
    });
    // Until its launch is found, a piece of work holds its correlation in place of the time.
    std::ranges::sort(rank.work, {}, &Work::launchNs);
    correlations_.resize(rank.work.size());
    for (std::size_t index = 0; index < rank.work.size(); ++index)
      correlations_[index] = std::exchange(rank.work[index].launchNs, kNoLaunch);

    SpanScan host{.rank = rank.rank, .device = false};
    if (trace_.onDevice) host.hostTexts = landmarks_;
    run_.scan(host, [&](const NewSpan& span, TrackKind /*track*/) {
      if (!span.instant) takeHostSpan(rank, span);
    });
    std::ranges::sort(rank.work, {}, &Work::startNs);
    std::ranges::stable_sort(rank.exchanges, {}, &Exchange::startNs);
    std::ranges::stable_sort(rank.operations, {}, &NewSpan::startNs);
    std::ranges::sort(dataWaits_, {}, &Interval::startNs);
    for (const Interval& wait : dataWaits_) rank.dataWaits.add(wait);
  }

private:
  static bool isDataLoader(const std::string& name) { return name.starts_with("enumerate(DataLoader)"); }
  static Interval timesOf(const NewSpan& span) { return {span.startNs, span.startNs + span.durNs}; }

  bool namesCommunication(NameId name) {
    std::optional<bool>& known = communicates_.at(static_cast<std::size_t>(name));
    if (!known) known = communicates(trace_.text(name), rules_);
    return *known;
  }

  void addWork(RankTrace& rank, const NewSpan& span, WorkRole role) {
    rank.work.push_back({timesOf(span), trace_.onDevice ? span.correlation : kNoLaunch, span.name, role});
    if (role != WorkRole::Communication) return;
    const std::string_view operation = span.traffic != NameId{} ? std::string_view(trace_.text(span.traffic))
                                                                : operationIn(trace_.text(span.name));
    rank.exchanges.push_back(
        {timesOf(span), operation, span.peer, span.communicator, span.sequence, span.bytes});
  }

  void takeDeviceSpan(RankTrace& rank, const NewSpan& span) {
    const std::string& category = trace_.text(span.category);
    if (category == "kernel") {
      const bool talks = span.traffic != NameId{} || namesCommunication(span.name);
      addWork(rank, span, talks ? WorkRole::Communication : WorkRole::Compute);
    } else if (category == "memcpy" || category == "memset") {
      addWork(rank, span, WorkRole::Copy);
    } else if (category == "communication" || (category == "compute" && rank.stage >= 0)) {
      addWork(rank, span, category == "compute" ? WorkRole::Compute : WorkRole::Communication);
      if (rank.stage >= 0 && span.step >= 0) rank.operations.push_back(span);
    }
  }

  void takeHostSpan(RankTrace& rank, const NewSpan& span) {
    const std::string &name = trace_.text(span.name), &category = trace_.text(span.category);
    const Interval times = timesOf(span);
    if (name.starts_with(kStepPrefix) || category == "step") {
      const auto step =
          name.starts_with(kStepPrefix) ? numberIn<std::int64_t>(name.substr(kStepPrefix.size())) : span.step;
      if (step < 0) return;
      Interval& mark = rank.stepMarks.try_emplace(step, times).first->second;
      mark = {std::min(mark.startNs, times.startNs), std::max(mark.endNs, times.endNs)};
    } else if (isDataLoader(name) || category == "data") {
      dataWaits_.push_back(times);
    } else if (trace_.onDevice) {
      if (span.correlation < 0) return;
      const auto launched = std::ranges::equal_range(correlations_, span.correlation);
      for (auto work = launched.begin(); work != launched.end(); ++work)
        rank.work[work - correlations_.begin()].launchNs = times.endNs;
    } else if (category == "communication" || namesCommunication(span.name)) {
      addWork(rank, span, WorkRole::Communication);
    } else if (category == "cpu_op") {
      addWork(rank, span, WorkRole::Compute);
    }
  }

  const RunReader& run_;
  const TraceRules& rules_;
  Trace& trace_;
  std::vector<NameId> landmarks_;
  std::vector<std::optional<bool>> communicates_;
  std::vector<std::int64_t> correlations_;  ///< Of each piece of work, in order.
  std::vector<Interval> dataWaits_;
};

}  // namespace

bool communicates(const std::string& name, const TraceRules& rules) {
  bool matched = false;
  for (const std::string& rule : rules.communication) {
    const bool exempts = rule.starts_with('!');
    if (fnmatch(rule.c_str() + (exempts ? 1 : 0), name.c_str(), 0) == 0) matched = !exempts;
  }
  return matched;
}

void RankTrace::shift(std::int64_t offsetNs) {
  const auto move = [offsetNs](Interval& interval) {
    interval = {interval.startNs + offsetNs, interval.endNs + offsetNs};
  };
  for (Work& piece : work) {
    move(piece);
    if (piece.launchNs != kNoLaunch) piece.launchNs += offsetNs;
  }
  std::ranges::for_each(exchanges, move);
  for (TimeSet* times : {&dataWaits, &lost, &paused}) times->shift(offsetNs);
  for (auto& [step, mark] : stepMarks) move(mark);
  for (NewSpan& operation : operations) operation.startNs += offsetNs;
}

Trace readTrace(const RunReader& run, const TraceRules& rules) {
  Trace trace{.names = run.names()};
  std::map<int, RankTrace> ranks;
  for (const TrackRow& track : run.tracks())
    if (track.kind != TrackKind::Idle)
      ranks.try_emplace(track.rank, RankTrace{.rank = track.rank, .host = track.host});
  for (const FactRow& fact : run.facts()) {
    if (!ranks.contains(fact.rank)) continue;
    if (fact.key == "stage") ranks[fact.rank].stage = numberIn<int>(fact.value);
    if (fact.key == "replica") ranks[fact.rank].replica = numberIn<int>(fact.value);
  }
  for (const LossRow& loss : run.losses()) {
    if (!ranks.contains(loss.rank)) continue;
    ranks[loss.rank].lost.add({loss.startNs, loss.endNs});
    if (loss.records == 0) ranks[loss.rank].paused.add({loss.startNs, loss.endNs});
  }
  for (auto& [id, rank] : ranks) trace.ranks.push_back(std::move(rank));

  TraceReader reader(run, rules, trace);
  for (RankTrace& rank : trace.ranks) reader.read(rank);
  trace.onDevice = std::ranges::any_of(trace.ranks, [](const RankTrace& rank) { return !rank.work.empty(); });
  if (!trace.onDevice && std::ranges::count(trace.names, "cpu_op") > 0)
    for (RankTrace& rank : trace.ranks) reader.read(rank);
  return trace;
}

}  // namespace weft
