#include "tests/engine/runtime/training_checks.h"

#include <fmt/format.h>

#include <QJsonObject>
#include <cmath>
#include <iterator>
#include <sstream>

#include "engine/checkpoint/compare.h"
#include "engine/checkpoint/tensor_files.h"
#include "engine/data/lanes.h"
#include "engine/plan/step_plan.h"

namespace weft {
namespace {

/// By step, kind, sender and receiver.
using Bytes = std::map<std::tuple<std::int64_t, std::string, int, int>, std::int64_t>;

struct ImpliedTraffic {
  Bytes fixed;
  /// The routing decides where tokens go. The plan says only that no more than these leave each rank.
  std::map<std::int64_t, std::int64_t> routedAtMost;
};

void addStep(ImpliedTraffic& implied, const StepPlan& step, std::int64_t number) {
  const JobPlan& plan = step.jobPlan();
  const std::vector<RankPlan> plans = step.actionsOfAllRanks();
  for (int rank = 0; rank < plan.grid.ranks(); ++rank) {
    const auto add = [&](TrafficKind traffic, int to, std::int64_t bytes) {
      if (to != rank && bytes > 0) implied.fixed[{number, std::string(nameOf(traffic)), rank, to}] += bytes;
    };
    for (const ReorderPiece& piece : reorderPieces(plan, step.assignment(), rank))
      add(TrafficKind::Reorder, piece.to, piece.bytes);
    for (const Action& action : plans[rank]) {
      for (const Message& message : action.messages) add(message.traffic, message.to, message.bytes);
      for (const Collective& collective : action.collectives) {
        const std::vector<int> members = plan.grid.members(collective.group, rank);
        const int size = static_cast<int>(members.size());
        if (collective.routed()) implied.routedAtMost[number] += collective.bytes;
        for (int member = 0; member < size && !collective.routed(); ++member)
          add(collective.traffic, members[member], collective.bytesTo(member, size));
      }
    }
  }
}

ImpliedTraffic impliedBy(const ProbeRun& run) {
  JobPlan plan(run.job, run.job.train.dtype == Precision::Bf16 ? 2 : 4);
  const TensorFolder gradients(run.gradients);
  for (std::size_t encoder = 0; encoder < run.job.encoders.size(); ++encoder) {
    plan.encoderElements[encoder] = 0;
    const std::string name = run.job.encoders[encoder].name + ".";
    for (const std::string& tensor : gradients.names())
      if (tensor.starts_with("encoders." + name) || tensor.starts_with("projectors." + name))
        plan.encoderElements[encoder] += wholeBox(gradients.shapeOf(tensor)).elements();
  }
  const Dataset dataset(run.job);
  Lanes lanes(run.job, dataset);
  ImpliedTraffic implied;
  for (std::int64_t step = 0; step < std::ssize(run.losses); ++step)
    addStep(implied, StepPlan(plan, lanes.next()), step);
  return implied;
}

/// Like gradients, norms are compared where the weights are equal. Adam turns the rounding of a gradient near
/// its epsilon into a visible change of that weight.
std::vector<double> firstNorm(const ProbeRun& run) {
  return queryNumbers(run.runFile, "SELECT grad_norm FROM steps WHERE step = 0");
}

}  // namespace

std::vector<std::string> settings(const std::string& words) {
  std::istringstream stream(words);
  return {std::istream_iterator<std::string>(stream), {}};
}

TinyMix mixWithGaps() {
  return {.pictures = "[[0, 1], [1, 0], [2, 1], [3, 0], [4, 2], [9, 0.1]]",
          .speech = "[[0, 1], [1, 0], [2, 0], [3, 1], [4, 0.2], [9, 2]]"};
}

SessionStatus train(const JobSource& source, const SessionOptions& options) {
  SessionOptions complete = options;
  if (complete.workers.program.empty()) complete.workers.program = builtProgram("weft-worker");
  return Session(source, complete).wait();
}

LayoutJudge::LayoutJudge(VerifyOptions options) : options_(std::move(options)) {
  if (options_.workers.program.empty()) options_.workers.program = builtProgram("weft-worker");
}

const ProbeRun& LayoutJudge::reference(const JobSource& source) {
  const JobSource alone = onOneRank(source);
  const std::string key = toToml(alone.resolve());
  if (!references_.contains(key)) references_[key] = runProbe(alone, options_);
  return references_[key];
}

std::string LayoutJudge::faultsOf(const JobSource& source) {
  try {
    const ProbeRun run = runProbe(source, options_);
    const Verification verdict = compareProbes(reference(source), run);
    if (!verdict.passed()) return fmt::format("{}", fmt::join(verdict.differences, "\n"));
    lossError_ = std::max(lossError_, verdict.lossError);
    gradientError_ = std::max(gradientError_, verdict.gradientError);
    const double normError = largestError(firstNorm(run), firstNorm(reference(source)));
    return normError <= verdict.tolerance ? trafficFaults(run)
                                          : fmt::format("The gradient norm is off by {}", normError);
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string LayoutJudge::summary() const {
  return fmt::format("Largest relative differences: loss {:.1e}, gradient {:.1e}", lossError_,
                     gradientError_);
}

std::string trafficFaults(const ProbeRun& run) {
  const ImpliedTraffic implied = impliedBy(run);
  Bytes extra;
  for (const auto row :
       queryRun(run.runFile, "SELECT step, kind, src_rank, dst_rank, bytes FROM transfers")) {
    const QJsonObject values = row.toObject();
    extra[{values["step"].toInteger(), values["kind"].toString().toStdString(), values["src_rank"].toInt(),
           values["dst_rank"].toInt()}] += values["bytes"].toInteger();
  }
  for (const auto& [key, bytes] : implied.fixed) extra[key] -= bytes;

  std::map<std::int64_t, std::int64_t> routed;
  for (const auto& [key, bytes] : extra) {
    const auto& [step, kind, from, to] = key;
    // What goes to an expert comes back, so routed traffic is the same in both directions.
    const auto back = extra.find({step, kind, to, from});
    const bool isRouted = kind == "expert" && bytes > 0 && back != extra.end() && back->second == bytes;
    if (isRouted) routed[step] += bytes;
    if (bytes != 0 && !isRouted)
      return fmt::format("Step {}: {} bytes of {} too many from rank {} to {}", step, bytes, kind, from, to);
  }
  for (const auto& [step, most] : implied.routedAtMost)
    if (routed[step] == 0 || routed[step] > most)
      return fmt::format("Step {}: {} bytes went to experts, of at most {}", step, routed[step], most);
  return routed.size() == implied.routedAtMost.size() ? ""
                                                      : "Tokens went to experts in a job that plans none";
}

double largestError(const std::vector<double>& actual, const std::vector<double>& expected) {
  double largest = actual.empty() || actual.size() != expected.size() ? INFINITY : 0;
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    const double error = actual[i] == expected[i] ? 0 : std::abs((actual[i] - expected[i]) / expected[i]);
    largest = std::isnan(error) ? INFINITY : std::max(largest, error);
  }
  return largest;
}

double largestTensorError(const std::filesystem::path& actual, const std::filesystem::path& expected) {
  return std::ranges::max(compareTensors(expected, actual), {}, &TensorDifference::relative).relative;
}

}  // namespace weft
