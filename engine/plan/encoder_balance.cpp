#include "engine/plan/encoder_balance.h"

#include <algorithm>
#include <map>

#include "engine/plan/locality.h"

namespace weft {
namespace {

/// An automatic threshold splits nothing while whole items come this close to the mean.
constexpr Cost kEvenPercent = 2;

/// The items of one unit in one reordering group.
class GroupBalancer {
public:
  GroupBalancer(const JobPlan& plan, const Assignment& assignment, IndexRange ranks,
                std::vector<EncoderItem*> items)
      : plan_(plan),
        layout_(plan.job.layout),
        assignment_(assignment),
        ranks_(ranks),
        items_(std::move(items)) {
    for (auto rank = ranks.begin; rank < ranks.end; ++rank)
      base_.push_back(headStart(static_cast<int>(rank)));
  }

  void run() {
    const int threshold = layout_.encoder.longThreshold;
    if (layout_.encoder.sp == 1) {
      place([](const EncoderItem&) { return false; });
    } else if (threshold > 0) {
      place([&](const EncoderItem& item) { return item.slot.positions > threshold; });
    } else {
      placeWithAutomaticThreshold();
    }
  }

private:
  /// Earlier stages have smaller bubbles to fill, which counts as work that they already have.
  Cost headStart(int rank) const {
    if (!assignment_.pipeline.units[items_.front()->unit].fillsBubbles) return 0;
    Cost cost = 0;
    for (int stage = plan_.grid.rowOf(rank); stage + 1 < layout_.pp; ++stage)
      cost += partCost(plan_.job, stage, assignment_.lanes.front().cut.lengths());
    return cost;
  }

  void placeWithAutomaticThreshold() {
    Cost total = 0;
    for (const Cost base : base_) total += base;
    for (const EncoderItem* item : items_) total += item->cost;
    const Cost mean = total / ranks_.size();
    const auto splitAbove = [&](Cost limit) {
      return place([&](const EncoderItem& item) { return item.cost > limit; });
    };

    // Splitting costs all-to-alls, so each lower limit has to pay for itself.
    Cost bestLimit = total, bestLoad = splitAbove(total), tried = total;
    for (const Cost limit : {mean / 2, mean / 8}) {
      if (bestLoad <= mean + mean / 100 * kEvenPercent) break;
      tried = limit;
      if (const Cost load = splitAbove(limit); load < bestLoad - bestLoad / 100) {
        bestLoad = load;
        bestLimit = limit;
      }
    }
    if (tried != bestLimit) splitAbove(bestLimit);
  }

  /// Returns the largest load of a rank.
  template <typename IsLong>
  Cost place(IsLong isLong) {
    std::vector<EncoderItem*> longItems, shortItems;
    for (EncoderItem* item : items_) (isLong(*item) ? longItems : shortItems).push_back(item);
    std::vector<Cost> loads = base_;
    spread(longItems, layout_.encoder.sp, loads);
    spread(shortItems, 1, loads);
    return std::ranges::max(loads);
  }

  /// Puts each item on `width` neighbouring ranks.
  void spread(const std::vector<EncoderItem*>& items, int width, std::vector<Cost>& loads) const {
    if (items.empty()) return;
    const BinRanks bins{static_cast<int>(ranks_.begin), width, layout_.ranksPerNode};
    std::vector<Cost> costs, base(loads.size() / width);
    std::vector<Pulls> pulls;
    Partition partition;
    for (const EncoderItem* item : items) {
      costs.push_back(item->cost);
      pulls.push_back(pullsOf(*item));
      partition.push_back((item->home - bins.first) / width);
    }
    if (layout_.balance == Balance::Grouped) {
      for (std::size_t rank = 0; rank < loads.size(); ++rank) base[rank / width] += loads[rank];
      Partition balanced = balancePieces(costs, base);
      preferLocal(costs, base, pulls, bins, balanced);
      const auto merit = [&](const Partition& candidate) {
        return std::pair(largestLoad(costs, base, candidate), movedBytes(pulls, bins, candidate));
      };
      if (merit(balanced) < merit(partition)) partition = std::move(balanced);
    }
    for (std::size_t i = 0; i < items.size(); ++i) {
      items[i]->firstRank = bins.first + partition[i] * width;
      items[i]->ranks = width;
      for (int member = 0; member < width; ++member) loads[partition[i] * width + member] += costs[i] / width;
    }
  }

  Pulls pullsOf(const EncoderItem& item) const {
    const int lane = assignment_.samples[item.sample].lane;
    const auto pieces = assignment_.lanes[lane].cut.piecesOf(item.tokens);
    const SequenceCut::Piece& middle = pieces[pieces.size() / 2];
    const int user = plan_.grid.rankAt({0, plan_.replicaOfLane(lane), middle.cp, middle.tp});
    return {Pull{item.home, item.slot.positions * inputRowBytes(plan_.job.encoders[item.slot.encoder])},
            Pull{user, 2 * item.tokens.size() * plan_.tokenBytes()}};
  }

  const JobPlan& plan_;
  const Layout& layout_;
  const Assignment& assignment_;
  IndexRange ranks_;
  std::vector<EncoderItem*> items_;
  std::vector<Cost> base_;
};

}  // namespace

void balanceEncoders(const JobPlan& plan, Assignment& assignment) {
  const IndexRange all = plan.grid.encoderRanks();
  const std::int64_t size = plan.job.layout.balanceGroup;
  std::map<std::pair<int, std::int64_t>, std::vector<EncoderItem*>> groups;
  for (EncoderItem& item : assignment.items)
    groups[{item.unit, (item.home - all.begin) / size}].push_back(&item);
  for (auto& [key, items] : groups) {
    const IndexRange ranks = overlap(all, IndexRange{0, size}.shifted(all.begin + key.second * size));
    GroupBalancer(plan, assignment, ranks, std::move(items)).run();
  }
}

}  // namespace weft
