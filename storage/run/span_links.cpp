#include <algorithm>
#include <map>

#include "storage/run/lanes.h"
#include "storage/run/span_finder.h"

namespace weft {
namespace {

/// How far from a span the other end of its launch or message is looked for.
constexpr std::int64_t kNearestNs = 1'000'000, kFarthestNs = 300'000'000'000;
constexpr std::size_t kMostLinks = 4096, kMostArrivals = 1 << 18;

bool isMessage(const SpanRow& span) { return span.communicator == 0 && span.sequence >= 0 && span.peer >= 0; }
bool isSend(const SpanRow& span) { return span.category == "post" && span.name.starts_with("send"); }

/// A rank's part in a collective that was matched with other ranks.
struct Arrival {
  std::int64_t communicator = -1, sequence = -1;
  int rank = 0, lastRank = -1;
  std::int64_t startNs = 0, lastNs = 0, endNs = 0;
  /// The two ends of a message may number it differently, but agree on who came last and when.
  auto meeting() const { return std::tuple(communicator, lastRank, lastNs); }
};

/// Gathers spans, and pairs up those that belong together.
class LinkReader {
public:
  explicit LinkReader(Database& database) : database_(database) {}

  std::vector<SpanLink> of(const SpanRow& span) {
    keep(span);
    if (span.correlation >= 0) gatherLaunch(span);
    if (isMessage(span)) gatherMessage(span);
    pairLaunches();
    pairMessages();
    if (!isMessage(span) && span.category != "idle") pairArrivals(meetingOf(span));
    if (const Lane* lane = laneOf(span.rank, span.track, span.depth)) {
      addFlows(*lane, span.startNs, span.startNs + 1, true);
      addFlows(*lane, span.startNs, span.startNs + 1, false);
    }
    return std::move(links_);
  }

  std::optional<std::vector<SpanLink>> in(std::span<const int> ranks, std::int64_t startNs,
                                          std::int64_t endNs, std::size_t mostSpans) {
    const std::vector<Lane> lanes = readLanes(database_, ranks);
    const auto take = [&](const SpanRow& span) {
      keep(span);
      return spans_.size() <= mostSpans;
    };
    for (const Lane& lane : lanes)
      if (lane.kind != TrackKind::Idle &&
          !visitSpans(database_, lane, startNs, endNs, take, {"(correlation NOTNULL OR communicator = 0)"}))
        return std::nullopt;
    pairLaunches();
    pairMessages();
    const auto shown = [&](int rank) { return ranks.empty() || std::ranges::binary_search(ranks, rank); };
    std::vector<Arrival> parts =
        arrivals("start_ns + wait_ns + transfer_ns > ? AND start_ns < ?", startNs, endNs);
    if (parts.size() >= kMostArrivals) return std::nullopt;
    std::erase_if(parts, [&](const Arrival& part) { return !shown(part.rank); });
    if (parts.size() > mostSpans) return std::nullopt;
    pairArrivals(parts);
    for (const Lane& lane : lanes) addFlows(lane, startNs, endNs, true);
    if (links_.size() >= kMostLinks) return std::nullopt;
    std::erase_if(links_, [&](const SpanLink& one) {
      return one.to.startNs >= endNs || one.to.startNs + one.to.durNs < startNs || !shown(one.to.rank);
    });
    return std::move(links_);
  }

private:
  const std::vector<Lane>& lanesOf(int rank) {
    const auto [entry, isNew] = lanes_.try_emplace(rank);
    if (isNew) entry->second = readLanes(database_, rank, rank);
    return entry->second;
  }

  const Lane* laneOf(int rank, TrackId track, int depth) {
    for (const Lane& lane : lanesOf(rank))
      if (lane.track == track && lane.depth == depth) return &lane;
    return nullptr;
  }

  bool isOnDevice(const SpanRow& span) {
    const Lane* lane = laneOf(span.rank, span.track, span.depth);
    return lane != nullptr && lane->kind == TrackKind::Device;
  }

  void keep(const SpanRow& span) { spans_.try_emplace(SpanPlace::of(span), span); }

  void link(LinkKind kind, const SpanRow& from, const SpanRow& to) {
    if (links_.size() < kMostLinks) links_.push_back({kind, from, to});
  }

  /// Looks ever farther from `span` until it finds a partner, and for `allPartners` one round more.
  void gather(int rank, const SpanRow& span, const EventFilter& filter,
              const std::function<bool(const SpanRow&)>& isPartner, bool allPartners) {
    bool found = false;
    for (std::int64_t reachNs = kNearestNs; reachNs <= kFarthestNs; reachNs *= 8) {
      const bool last = found;
      for (const Lane& lane : lanesOf(rank)) {
        if (lane.kind == TrackKind::Idle) continue;
        const auto take = [&](const SpanRow& other) {
          if (!isPartner(other)) return true;
          keep(other);
          return found = true;
        };
        visitSpans(database_, lane, span.startNs - reachNs, span.startNs + span.durNs + reachNs, take,
                   filter);
      }
      if (allPartners ? last : found) return;
    }
  }

  /// A graph's launch has many kernels.
  void gatherLaunch(const SpanRow& span) {
    const bool onDevice = isOnDevice(span);
    gather(
        span.rank, span, {"correlation = ?4", span.correlation},
        [&](const SpanRow& other) { return isOnDevice(other) != onDevice; }, !onDevice);
  }

  void gatherMessage(const SpanRow& span) {
    const EventFilter filter{"communicator = 0 AND sequence = ?4", span.sequence};
    const auto same = [&](const SpanRow& other) { return other.step == span.step; };
    const auto sends = [&](const SpanRow& other) { return same(other) && isSend(other); };
    const auto waits = [&](const SpanRow& other) { return same(other) && other.category == "wait"; };
    const bool sender = isSend(span) || span.name.starts_with("wait send");
    gather(sender ? span.rank : span.peer, span, filter, sends, false);
    gather(sender ? span.peer : span.rank, span, filter, waits, false);
  }

  void pairLaunches() {
    std::map<std::pair<int, std::int64_t>, const SpanRow*> launches;
    for (const auto& [place, span] : spans_)
      if (span.correlation >= 0 && !isOnDevice(span)) launches[{span.rank, span.correlation}] = &span;
    for (const auto& [place, span] : spans_)
      if (const auto launch = launches.find({span.rank, span.correlation});
          launch != launches.end() && isOnDevice(span))
        link(LinkKind::Launch, *launch->second, span);
  }

  void pairMessages() {
    std::map<std::tuple<int, std::int64_t, std::int64_t>, const SpanRow*> sends;
    for (const auto& [place, span] : spans_)
      if (isMessage(span) && isSend(span)) sends[{span.peer, span.step, span.sequence}] = &span;
    for (const auto& [place, span] : spans_)
      if (const auto send = sends.find({span.rank, span.step, span.sequence});
          send != sends.end() && isMessage(span) && span.category == "wait")
        link(LinkKind::Message, *send->second, span);
  }

  template <class... Values>
  std::vector<Arrival> arrivals(std::string_view condition, const Values&... values) {
    const std::string sql =
        "SELECT communicator, sequence, rank, last_rank, start_ns, start_ns + wait_ns, "
        "start_ns + wait_ns + transfer_ns FROM collective WHERE last_rank NOTNULL AND " +
        std::string(condition);
    std::vector<Arrival> found;
    for (Rows rows = database_.select(sql, values...); found.size() < kMostArrivals && rows.next();)
      found.push_back({rows.integer(), rows.integer(), rows.smallInteger(), rows.smallInteger(),
                       rows.integer(), rows.integer(), rows.integer()});
    return found;
  }

  /// The engine's posts and waits name their collective. A trace's kernel starts where its rank arrives.
  std::vector<Arrival> meetingOf(const SpanRow& span) {
    if (span.category == "post" || span.category == "wait")
      return arrivals("step = ? AND communicator = ? AND sequence = ?", span.step, span.communicator,
                      span.sequence);
    if (span.category == "compute" && span.traffic.empty()) return {};
    const std::vector<Arrival> own = arrivals("rank = ? AND start_ns = ? AND wait_ns + transfer_ns = ?",
                                              span.rank, span.startNs, span.durNs);
    if (own.empty()) return {};
    return arrivals("communicator IS ? AND last_rank = ? AND start_ns + wait_ns = ?",
                    IfSet{own[0].communicator}, own[0].lastRank, own[0].lastNs);
  }

  /// The span with which a rank arrives, or the one with which it leaves.
  std::optional<SpanRow> spanOf(const Arrival& part, bool leaving) {
    std::optional<SpanRow> found;
    const auto take = [&](const SpanRow& span) {
      const bool starts = span.startNs == part.startNs, ends = span.startNs + span.durNs == part.endNs;
      const bool named = span.communicator == part.communicator && span.sequence == part.sequence;
      const bool better = !found || span.category == "kernel";
      if (better && ((starts && ends) || (named && (leaving ? ends : starts)))) found = span;
      return true;
    };
    const std::int64_t timeNs = leaving ? std::max(part.endNs - 1, part.startNs) : part.startNs;
    for (const Lane& lane : lanesOf(part.rank))
      if (lane.kind != TrackKind::Idle) visitSpans(database_, lane, timeNs, timeNs + 1, take);
    return found;
  }

  void pairArrivals(const std::vector<Arrival>& parts) {
    std::map<decltype(Arrival().meeting()), SpanRow> lasts;
    for (const Arrival& part : parts)
      if (part.rank == part.lastRank)
        if (const std::optional<SpanRow> span = spanOf(part, false)) lasts[part.meeting()] = *span;
    for (const Arrival& part : parts) {
      const auto last = lasts.find(part.meeting());
      if (part.rank == part.lastRank || last == lasts.end() || links_.size() >= kMostLinks) continue;
      if (const std::optional<SpanRow> span = spanOf(part, true))
        link(LinkKind::Collective, last->second, *span);
    }
  }

  std::optional<SpanRow> eventAt(std::int64_t laneId, std::int64_t rawStartNs, std::int64_t id) {
    std::optional<SpanRow> found;
    const auto rank = static_cast<int>(
        database_.number("SELECT rank FROM track WHERE id = (SELECT track FROM lane WHERE id = ?)", laneId));
    for (const Lane& lane : lanesOf(rank)) {
      if (lane.id != laneId) continue;
      const std::int64_t startNs = lane.clock.toRun(rawStartNs);
      const auto take = [&](const SpanRow& span) { return !(found = span); };
      visitSpans(database_, lane, startNs, startNs + 1, take, {"id = ?4", id});
    }
    return found;
  }

  /// The flows that leave, or reach, the spans of a lane that start in a window.
  void addFlows(const Lane& lane, std::int64_t startNs, std::int64_t endNs, bool leaving) {
    Rows rows = database_.select(
        leaving ? "SELECT * FROM flow WHERE from_lane = ? AND from_start_ns BETWEEN ? AND ?"
                : "SELECT * FROM flow WHERE to_lane = ? AND to_start_ns BETWEEN ? AND ?",
        lane.id, lane.clock.toRaw(startNs) - kClockSlackNs, lane.clock.toRaw(endNs) + kClockSlackNs);
    const auto end = [&] {
      const std::int64_t laneId = rows.integer(), rawStartNs = rows.integer();
      return eventAt(laneId, rawStartNs, rows.integer());
    };
    while (links_.size() < kMostLinks && rows.next()) {
      const std::optional<SpanRow> from = end(), to = end();
      if (!from || !to) continue;
      const std::int64_t ownNs = (leaving ? from : to)->startNs;
      if (ownNs >= startNs && ownNs < endNs) link(LinkKind::Flow, *from, *to);
    }
  }

  Database& database_;
  std::map<int, std::vector<Lane>> lanes_;
  std::map<SpanPlace, SpanRow> spans_;
  std::vector<SpanLink> links_;
};

}  // namespace

std::vector<SpanLink> SpanFinder::linksOf(const SpanRow& span) const {
  return LinkReader(database()).of(span);
}

std::optional<std::vector<SpanLink>> SpanFinder::linksIn(std::span<const int> ranks, std::int64_t startNs,
                                                         std::int64_t endNs, std::size_t mostSpans) const {
  return LinkReader(database()).in(ranks, startNs, endNs, mostSpans);
}

}  // namespace weft
