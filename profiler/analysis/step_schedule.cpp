#include "profiler/analysis/step_schedule.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "profiler/analysis/rank_places.h"

namespace weft {
namespace {

constexpr int kRowsOnAPage = 16;
constexpr std::size_t kMostOtherRows = 8;
constexpr std::int64_t kMostSpans = 200'000;

/// A rank and an encoder's name.
using EncoderRanks = std::set<std::pair<int, std::string>>;

std::vector<SpanRow> actionsOf(const RunReader& run, int rank, std::int64_t startNs, std::int64_t endNs) {
  std::vector<SpanRow> spans = run.spans(rank, startNs, endNs, kMostSpans, 0);
  std::erase_if(spans, [](const SpanRow& span) { return span.category != "compute"; });
  return spans;
}

std::optional<Bubble> bubbleAt(const RunReader& run, std::int64_t step, int rank,
                               std::pair<std::int64_t, std::int64_t> times) {
  const std::int64_t timeNs = std::midpoint(times.first, times.second);
  const std::vector<IdleRow> idle = run.idle({step, step}, rank);
  const auto found = std::ranges::find_if(idle, [&times](const IdleRow& row) {
    return row.startNs <= times.first && times.second <= row.startNs + row.durNs;
  });
  if (found == idle.end()) return std::nullopt;
  Bubble bubble{*found};
  for (const SpanRow& span : run.spans(rank, timeNs, timeNs + 1))
    if (span.category == "wait" || span.category == "data" || span.category == "checkpoint")
      bubble.wait = span;
  if (found->peer >= 0 && found->cause != IdleCause::Transfer)
    bubble.blockers = actionsOf(run, found->peer, found->startNs, found->startNs + found->durNs);
  return bubble;
}

/// An encoder's action is numbered for the first microbatch that it serves.
std::vector<std::size_t> actionsOn(int microbatch, const ScheduleRow& row, std::int64_t step, bool ownReplica,
                                   const EncoderRanks& encoders) {
  const auto encodes = [&](const SpanRow& action) {
    for (auto own = encoders.lower_bound({row.rank, ""}); own != encoders.end() && own->first == row.rank;
         ++own)
      if (action.name == "encode " + own->second || action.name == "encode backward " + own->second)
        return true;
    return false;
  };
  int unit = -1;
  for (const SpanRow& action : row.actions)
    if (action.step == step && action.microbatch <= microbatch && encodes(action))
      unit = std::max(unit, action.microbatch);
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < row.actions.size(); ++index) {
    const SpanRow& action = row.actions[index];
    const bool serves = action.name.starts_with("encode ") ? action.microbatch == unit && encodes(action)
                                                           : action.microbatch == microbatch && ownReplica;
    if (serves && action.step == step) found.push_back(index);
  }
  return found;
}

class ScheduleReader {
public:
  ScheduleReader(const RunReader& run, const ScheduleRequest& request)
      : run_(run), request_(request), steps_{request.step, request.step}, places_(placesOf(run)) {}

  StepSchedule read() {
    schedule_.step = run_.steps(steps_).at(0);
    if (places_.pipelines.empty()) return schedule_;
    weighPipelines();
    choosePage();
    const std::size_t pageRows = schedule_.rows.size();
    const auto addOther = [&](int rank) {
      if (schedule_.rows.size() < pageRows + kMostOtherRows) addRow(rank);
    };
    if (request_.bubbleNs && !request_.ranks.empty())
      schedule_.bubble = bubbleAt(run_, request_.step, request_.ranks.front(), *request_.bubbleNs);
    if (schedule_.bubble) addOther(schedule_.bubble->idle.peer);
    std::ranges::for_each(request_.ranks, addOther);
    if (request_.microbatch < 0) return schedule_;

    const EncoderRanks encoders = encodersOfMicrobatch();
    for (const auto& [rank, name] : encoders) addOther(rank);
    for (ScheduleRow& row : schedule_.rows)
      row.followed =
          actionsOn(request_.microbatch, row, request_.step, inFollowedReplica(row.rank), encoders);
    return schedule_;
  }

private:
  void weighPipelines() {
    std::map<int, double> computeNs;
    for (const RankStepRow& row : run_.rankSteps(steps_))
      computeNs[row.rank] = static_cast<double>(row.computeNs);
    for (const std::vector<int>& ranks : places_.pipelines) {
      PipelineLoad load{ranks, places_.replicas[ranks.front()]};
      for (const int rank : ranks) {
        load.computeNs += computeNs[rank] / static_cast<double>(ranks.size());
        pipelineOfRank_[rank] = static_cast<int>(schedule_.pipelines.size());
      }
      schedule_.pipelines.push_back(std::move(load));
    }
  }

  void choosePage() {
    const std::vector<PipelineLoad>& all = schedule_.pipelines;
    auto focus = static_cast<int>(std::ranges::max_element(all, {}, &PipelineLoad::computeNs) - all.begin());
    if (!request_.ranks.empty() && pipelineOfRank_.contains(request_.ranks.front()))
      focus = pipelineOfRank_.at(request_.ranks.front());
    replica_ = all[focus].replica;
    const int perPage = std::max(kRowsOnAPage / static_cast<int>(all.front().ranks.size()), 1);
    schedule_.firstShown = focus / perPage * perPage;
    schedule_.shown = std::min(perPage, static_cast<int>(all.size()) - schedule_.firstShown);
    for (int index = 0; index < schedule_.shown; ++index)
      for (const int rank : all[schedule_.firstShown + index].ranks) addRow(rank);
  }

  void addRow(int rank) {
    if (!pipelineOfRank_.contains(rank) || std::ranges::count(schedule_.rows, rank, &ScheduleRow::rank) > 0)
      return;
    schedule_.rows.push_back({rank, places_.stages[rank], pipelineOfRank_.at(rank),
                              actionsOf(run_, rank, schedule_.step.startNs, schedule_.step.endNs),
                              run_.idle(steps_, rank)});
  }

  bool inFollowedReplica(int rank) const {
    return rank >= 0 && rank < std::ssize(places_.replicas) && places_.replicas[rank] == replica_;
  }

  /// A run without samples does not say which replica an encoder worked for, so each is taken to serve its
  /// own.
  EncoderRanks encodersOfMicrobatch() const {
    std::set<int> samples;
    std::vector<SampleRow> inputs;
    run_.visitSamples(request_.step, [&](const SampleRow& row) {
      if (row.microbatch != request_.microbatch) return;
      if (row.part != "llm")
        inputs.push_back(row);
      else if (inFollowedReplica(row.rank))
        samples.insert(row.sample);
    });
    EncoderRanks encoders;
    for (const SampleRow& input : inputs)
      for (auto rank = pipelineOfRank_.lower_bound(input.rank);
           samples.contains(input.sample) && rank != pipelineOfRank_.end() &&
           rank->first < std::int64_t{input.rank} + input.ranks;
           ++rank)
        encoders.emplace(rank->first, input.part);
    if (!samples.empty()) return encoders;
    for (const LoadRow& load : run_.loads(steps_))
      if (load.microbatch == request_.microbatch && load.samples > 0 && load.part != "llm" &&
          inFollowedReplica(load.rank))
        encoders.emplace(load.rank, load.part);
    return encoders;
  }

  const RunReader& run_;
  const ScheduleRequest& request_;
  StepRange steps_;
  RankPlaces places_;
  std::map<int, int> pipelineOfRank_;
  int replica_ = 0;
  StepSchedule schedule_;
};

}  // namespace

StepSchedule scheduleOf(const RunReader& run, const ScheduleRequest& request) {
  StepSchedule schedule;
  run.snapshot([&] { schedule = ScheduleReader(run, request).read(); });
  return schedule;
}

}  // namespace weft
