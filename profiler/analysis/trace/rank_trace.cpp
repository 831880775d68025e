#include "profiler/analysis/trace/rank_trace.h"

#include <fnmatch.h>

#include <array>
#include <charconv>
#include <cstring>
#include <set>
#include <utility>

#include "profiler/analysis/trace/nccl_kernels.h"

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

bool isDataLoader(const std::string& name) { return strcasestr(name.c_str(), "DataLoader") != nullptr; }

Interval timesOf(const NewSpan& span) { return {span.startNs, span.startNs + span.durNs}; }

class TraceReader {
public:
  TraceReader(const RunReader& run, const TraceRules& rules, Trace& trace)
      : run_(run), rules_(rules), trace_(trace) {
    // The engine waits for data in every step of a run, and has explained those waits itself.
    const bool ofTheEngine = !run.info().jobText.empty();
    for (std::size_t id = 0; id < trace.names.size(); ++id) {
      const std::string& text = trace.names[id];
      const bool loads = namesLoader_.emplace_back(isDataLoader(text));
      if (text.starts_with(kStepPrefix) || loads || text == "step" || (!ofTheEngine && text == "data"))
        landmarks_.push_back(static_cast<NameId>(id));
    }
    communicates_.resize(trace.names.size());
    for (const auto& row : run.query("SELECT id, pid, tid, device FROM tracks").rows) {
      const auto number = [&row](std::size_t column) {
        const auto* value = std::get_if<std::int64_t>(&row[column]);
        return value != nullptr ? *value : -1;
      };
      places_[static_cast<TrackId>(number(0))] = {number(1), number(2), number(3)};
    }
  }

  void read(RankTrace& rank) {
    rank.stepMarks.clear();
    rank.dataWaits = {};
    run_.scan({.rank = rank.rank, .host = false}, [&](const NewSpan& span, TrackKind /*track*/) {
      if (!span.instant) takeDeviceSpan(rank, span);
    });
    std::ranges::move(joinWithKernels(std::exchange(untiedOperations_, {}), std::exchange(bareKernels_, {})),
                      std::back_inserter(rank.exchanges));
    // Until its launch is found, a piece of work holds its correlation in place of the time.
    std::ranges::sort(rank.work, {}, &TraceWork::launchNs);
    correlations_.resize(rank.work.size());
    for (std::size_t index = 0; index < rank.work.size(); ++index)
      correlations_[index] = std::exchange(rank.work[index].launchNs, kNoLaunch);

    SpanScan host{.rank = rank.rank, .device = false};
    if (trace_.onDevice) host.hostTexts = landmarks_;
    run_.scan(host, [&](const NewSpan& span, TrackKind track) {
      if (!span.instant) takeHostSpan(rank, span, track);
    });
    std::ranges::stable_sort(rank.exchanges, {}, &Exchange::startNs);
    placeExchangesInSteps(rank);
    keepDataWaits(rank);
    std::ranges::sort(rank.work, {}, &TraceWork::startNs);
    std::ranges::stable_sort(rank.operations, {}, &NewSpan::startNs);
  }

private:
  struct LoaderRange : Interval {
    TrackId track{};
    bool onMain = false;
  };

  bool namesCommunication(NameId name) {
    std::optional<bool>& known = communicates_.at(static_cast<std::size_t>(name));
    if (!known) known = communicates(trace_.text(name), rules_);
    return *known;
  }

  Exchange exchangeOf(const NewSpan& span) const {
    const std::string_view operation = span.traffic != NameId{} ? std::string_view(trace_.text(span.traffic))
                                                                : operationIn(trace_.text(span.name));
    Exchange exchange{timesOf(span), operation,  span.peer,       span.communicator,
                      span.sequence, span.bytes, span.correlation};
    exchange.unfinished = span.unfinished;
    return exchange;
  }

  void addWork(RankTrace& rank, const NewSpan& span, WorkRole role) {
    rank.work.push_back({timesOf(span), trace_.onDevice ? span.correlation : kNoLaunch, span.name, role});
    if (role != WorkRole::Communication) return;
    const bool bare = trace_.onDevice && span.traffic == NameId{} &&
                      trace_.text(span.name).find("nccl") != std::string::npos;
    (bare ? bareKernels_ : rank.exchanges).push_back(exchangeOf(span));
  }

  void takeDeviceSpan(RankTrace& rank, const NewSpan& span) {
    const std::string& category = trace_.text(span.category);
    if (category == "kernel") {
      const bool talks = span.traffic != NameId{} || namesCommunication(span.name);
      addWork(rank, span, talks ? WorkRole::Communication : WorkRole::Compute);
      if (const std::int64_t device = places_[span.track].device; device >= 0)
        rank.kernelNsByDevice[device] += span.durNs;
    } else if (category == "memcpy" || category == "memset") {
      addWork(rank, span, WorkRole::Copy);
    } else if (rank.stage >= 0 && (category == "communication" || category == "compute")) {
      addWork(rank, span, category == "compute" ? WorkRole::Compute : WorkRole::Communication);
      if (span.step >= 0) rank.operations.push_back(span);
    } else if (category == "communication") {
      // One of NCCL's operations. The work is its kernel's, whether or not that was recorded.
      (span.correlation < 0 ? untiedOperations_ : rank.exchanges).push_back(exchangeOf(span));
    }
  }

  void takeHostSpan(RankTrace& rank, const NewSpan& span, TrackKind track) {
    const std::string &name = trace_.text(span.name), &category = trace_.text(span.category);
    const Interval times = timesOf(span);
    if (name.starts_with(kStepPrefix) || category == "step") {
      const auto step =
          name.starts_with(kStepPrefix) ? numberIn<std::int64_t>(name.substr(kStepPrefix.size())) : span.step;
      if (step < 0) return;
      Interval& mark = rank.stepMarks.try_emplace(step, times).first->second;
      mark = {std::min(mark.startNs, times.startNs), std::max(mark.endNs, times.endNs)};
    } else if (namesLoader_[static_cast<std::size_t>(span.name)] || category == "data") {
      loaderRanges_.push_back({times, span.track, track == TrackKind::Main || category == "data"});
    } else if (trace_.onDevice) {
      if (span.correlation < 0) return;
      const auto launched = std::ranges::equal_range(correlations_, span.correlation);
      for (auto entry = launched.begin(); entry != launched.end(); ++entry) {
        TraceWork& work = rank.work[entry - correlations_.begin()];
        work.launchNs = times.endNs;
        if (work.role == WorkRole::Compute) computingTracks_.insert(span.track);
      }
    } else if (category == "communication" || namesCommunication(span.name)) {
      addWork(rank, span, WorkRole::Communication);
    } else if (category == "cpu_op") {
      addWork(rank, span, WorkRole::Compute);
      computingTracks_.insert(span.track);
    }
  }

  /// Goes by the launch, since the device may be a step behind. Expects work in the order of correlations.
  void placeExchangesInSteps(RankTrace& rank) const {
    std::map<std::int64_t, std::int64_t> stepFrom{{kNoLaunch, -1}};
    for (const auto& [step, mark] : rank.stepMarks) stepFrom[mark.startNs] = step;
    const bool hasLaunches =
        std::ranges::any_of(rank.work, [](const TraceWork& work) { return work.launchNs != kNoLaunch; });
    std::int64_t issuedNs = kNoLaunch;  // One whose launch is missing goes with the one before it.
    for (Exchange& exchange : rank.exchanges) {
      const auto found = std::ranges::lower_bound(correlations_, exchange.correlation);
      if (!hasLaunches) {
        issuedNs = exchange.startNs;
      } else if (found != correlations_.end() && *found == exchange.correlation) {
        const std::int64_t launchNs = rank.work[found - correlations_.begin()].launchNs;
        if (launchNs != kNoLaunch) issuedNs = launchNs;
      }
      exchange.step = std::prev(stepFrom.upper_bound(issuedNs))->second;
    }
  }

  /// Not a loader's own threads and processes, which nothing need be waiting for, nor a range around the
  /// whole loop over it.
  void keepDataWaits(RankTrace& rank) {
    std::set<std::pair<std::int64_t, std::int64_t>> threads;
    for (const TrackId track : computingTracks_) threads.emplace(places_[track].pid, places_[track].tid);
    std::map<std::int64_t, std::int64_t> stepEnds;
    for (const auto& [step, mark] : rank.stepMarks) stepEnds[mark.startNs] = mark.endNs;
    std::ranges::sort(loaderRanges_, {}, &Interval::startNs);
    for (const LoaderRange& range : std::exchange(loaderRanges_, {})) {
      const TrackPlace& place = places_[range.track];
      const bool holdsUpWork = range.onMain || place.tid < 0 || threads.contains({place.pid, place.tid});
      const auto step = stepEnds.lower_bound(range.startNs);
      if (holdsUpWork && (step == stepEnds.end() || step->second > range.endNs)) rank.dataWaits.add(range);
    }
    computingTracks_.clear();
  }

  const RunReader& run_;
  const TraceRules& rules_;
  Trace& trace_;
  std::vector<NameId> landmarks_;
  std::vector<bool> namesLoader_;
  std::vector<std::optional<bool>> communicates_;
  std::map<TrackId, TrackPlace> places_;
  // Of the rank that is being read:
  std::vector<std::int64_t> correlations_;  ///< Of each piece of work, in order.
  std::vector<Exchange> untiedOperations_, bareKernels_;
  std::vector<LoaderRange> loaderRanges_;
  std::set<TrackId> computingTracks_;  ///< Host tracks that launched or did compute.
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
  for (TraceWork& piece : work) {
    move(piece);
    if (piece.launchNs != kNoLaunch) piece.launchNs += offsetNs;
  }
  std::ranges::for_each(exchanges, move);
  for (TimeSet* times : {&dataWaits, &lost, &paused}) times->shift(offsetNs);
  for (auto& [step, mark] : stepMarks) move(mark);
  for (NewSpan& operation : operations) operation.startNs += offsetNs;
}

Trace readTrace(const RunReader& run, const TraceRules& rules) {
  Trace trace{.names = run.names(), .numbersMessages = run.info().origin == RunOrigin::Measured};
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
  trace.onDevice = std::ranges::any_of(
      trace.ranks, [](const RankTrace& rank) { return !rank.work.empty() || !rank.exchanges.empty(); });
  if (!trace.onDevice && (trace.has("cpu_op") || trace.has("communication")))
    for (RankTrace& rank : trace.ranks) reader.read(rank);
  return trace;
}

}  // namespace weft
