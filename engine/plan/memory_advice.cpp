#include "engine/plan/memory_advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/job/job_file.h"
#include "engine/job/layout_faults.h"
#include "engine/plan/model_shard.h"

namespace weft {
namespace {

constexpr std::size_t kFixesShown = 6;
constexpr double kLeastGain = 0.05;

/// The values in the LLM's weights, gradients and two moments, on the rank that has most.
double stateValues(const Job& job) {
  double most = 0;
  for (int stage = 0; stage < job.layout.pp; ++stage) {
    std::int64_t values = 0;
    for (const BucketSpec& bucket : shardOf(job, stage * job.layout.stageRanks()).buckets) {
      const auto shardedFrom = [&](int level) {
        return bucket.zero >= level ? bucket.shardElements() : bucket.elements();
      };
      values += shardedFrom(3) + (bucket.trains ? shardedFrom(2) + 2 * shardedFrom(1) : 0);
    }
    most = std::max(most, static_cast<double>(values));
  }
  return most;
}

/// Doubles a degree, at the cost of replicas where there are some to spare.
void splitFurther(Layout& layout, int Layout::* degree) {
  layout.*degree *= 2;
  if (layout.dp % 2 == 0) layout.dp /= 2;
}

class FixFinder {
public:
  explicit FixFinder(const Job& job) : job_(job), layout_(job.layout) {}

  void forActivations() {
    offer(fmt::format("takes one sequence at a time, not {}", layout_.microBatch),
          [](Layout& l) { l = withSingleSequences(l); });
    const std::vector<Recompute>& choices =
        layout_.layerRecompute.empty() ? layout_.recompute : layout_.layerRecompute;
    if (std::ranges::count(choices, Recompute::Full) < std::ssize(choices))
      offer("keeps only each layer's input", [](Layout& l) {
        l.recompute = {Recompute::Full};
        l.layerRecompute.clear();
      });
    if (layout_.schedule == Schedule::Aiao && !layout_.offload)
      offer("parks activations in host memory", [](Layout& l) { l.offload = true; });
    if (layout_.schedule == Schedule::GPipe && job_.microbatches() > layout_.pp)
      offer(
          fmt::format("keeps at most {} microbatches' activations, not {}", layout_.pp, job_.microbatches()),
          [](Layout& l) { l.schedule = Schedule::OneFOneB; });
    offer("halves the tokens on each rank", [](Layout& l) { splitFurther(l, &Layout::cp); });
    offer("splits each layer and the logits further", [](Layout& l) { splitFurther(l, &Layout::tp); });
  }

  void forEncoders() {
    if (job_.encoders.empty()) return;
    const Placement placement = layout_.encoder.placement;
    if (placement == Placement::Multiplexed)
      offer("recomputes encoder activations", [](Layout& l) { l.encoder.liveUnits = 1; });
    else if (placement != Placement::FirstStage || layout_.pp > 1)
      offer("spreads encoder work over all stages and the whole step",
            [](Layout& l) { l.encoder.placement = Placement::Multiplexed; });
    offer("splits long pictures and clips over more ranks", [](Layout& l) { l.encoder.sp *= 2; });
  }

  void forState() {
    for (int level = std::ranges::max(layout_.zero); level <= 3; ++level)
      offerIfSmaller([level](Layout& l) { l.zero = {level}; });
    if (job_.llm.experts > 0) offerIfSmaller([](Layout& l) { l.ep *= 2; });
    offerIfSmaller([](Layout& l) {
      splitFurther(l, &Layout::pp);
      l.stageLayers.clear();
      l.zero = {std::ranges::max(l.zero)};
      l.recompute = {l.recompute.front()};
    });
    offerIfSmaller([](Layout& l) { splitFurther(l, &Layout::tp); });
    offerIfSmaller([this](Layout& l) {
      l.dp *= 2;
      fitMicroBatch(job_, l);
      l.zero = {3};
    });
  }

  std::vector<MemoryFix> fixes;

private:
  using Change = std::function<void(Layout&)>;

  Job changed(const Change& change) const {
    Job job = job_;
    change(job.layout);
    return job;
  }

  void offer(std::string effect, const Change& change) {
    const Job job = changed(change);
    std::vector<std::string> changes = changesBetween(job_, job);
    if (changes.empty() || !layoutFaults(job, job.layout).empty() ||
        std::ranges::count(fixes, changes, &MemoryFix::changes) > 0)
      return;
    if (job.layout.ranks() > layout_.ranks()) effect += fmt::format("; needs {} ranks", job.layout.ranks());
    fixes.push_back({std::move(changes), std::move(effect), job.layout.ranks()});
  }

  void offerIfSmaller(const Change& change) {
    const Job job = changed(change);
    if (!layoutFaults(job, job.layout).empty()) return;
    if (const double gain = 1 - stateValues(job) / stateValues(job_); gain >= kLeastGain)
      offer(fmt::format("about {:.0f}% less of the LLM's weights, gradients and moments", 100 * gain),
            change);
  }

  const Job& job_;
  const Layout& layout_;
};

}  // namespace

Layout withSingleSequences(Layout layout) {
  if (std::exchange(layout.microBatch, 1) > 1 && layout.groupSize > 0)
    layout.groupSize = std::max(layout.groupSize, layout.pp);
  return layout;
}

std::vector<MemoryFix> memoryFixes(const Job& job, std::string_view action) {
  FixFinder finder(job);
  if (action == "save checkpoint" && job.checkpoint.background)
    finder.fixes.push_back(
        {{"checkpoint.background=false"}, "saves without a second copy of the state", job.layout.ranks()});
  const bool encodes = action.starts_with("encode");
  if (encodes) finder.forEncoders();
  if (encodes || action == "forward" || action == "backward" || action == "weight") finder.forActivations();
  finder.forState();
  std::ranges::stable_partition(finder.fixes,
                                [&](const MemoryFix& fix) { return fix.ranks <= job.layout.ranks(); });
  return std::move(finder.fixes);
}

std::string describeFixes(const std::vector<MemoryFix>& fixes) {
  std::string text;
  for (std::size_t index = 0; index < std::min(fixes.size(), kFixesShown); ++index) {
    text += "\n ";
    for (const std::string& change : fixes[index].changes)
      text += fmt::format(" --set {0}{1}{0}", change.find('[') == std::string::npos ? "" : "'", change);
    text += fmt::format("  ({})", fixes[index].effect);
  }
  return text;
}

}  // namespace weft
