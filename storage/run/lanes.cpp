#include "storage/run/lanes.h"

#include <algorithm>
#include <tuple>

#include "storage/run/schema.h"

namespace weft {

TrackKind trackKindNamed(std::string_view word) {
  for (const TrackKind kind : {TrackKind::Main, TrackKind::Device, TrackKind::Idle})
    if (toString(kind) == word) return kind;
  return TrackKind::Thread;
}

std::vector<Lane> readLanes(Database& database, std::int64_t firstRank, std::int64_t lastRank) {
  Rows rows = database.select(
      "SELECT l.id, t.id, t.rank, l.depth, t.kind, h.offset_ns, h.reference_ns, h.drift, t.name FROM track t "
      "CROSS JOIN host h ON h.id = t.host CROSS JOIN lane l ON l.track = t.id WHERE t.rank BETWEEN ? AND ?",
      firstRank, lastRank);
  std::vector<Lane> lanes;
  while (rows.next())
    lanes.push_back({rows.integer(),
                     TrackId{rows.smallInteger()},
                     rows.smallInteger(),
                     rows.smallInteger(),
                     trackKindNamed(rows.bytes()),
                     {rows.integer(), rows.integer(), rows.real()},
                     rows.text()});
  std::ranges::sort(lanes, {},
                    [](const Lane& lane) { return std::tie(lane.rank, lane.kind, lane.track, lane.depth); });
  return lanes;
}

std::vector<Lane> readLanes(Database& database, std::span<const int> ranks) {
  if (ranks.empty()) return readLanes(database, 0, kMaxRanks);
  std::vector<Lane> lanes;
  for (std::size_t first = 0, end = 0; first < ranks.size(); first = end) {
    for (++end; end < ranks.size() && ranks[end] == ranks[end - 1] + 1;) ++end;
    std::ranges::move(readLanes(database, ranks[first], ranks[end - 1]), std::back_inserter(lanes));
  }
  return lanes;
}

std::int64_t rawStartAt(Database& database, const Lane& lane, std::int64_t timeNs) {
  const std::int64_t rawNs = lane.clock.toRaw(timeNs) - kClockSlackNs;
  Rows rows = database.select(
      "SELECT start_ns FROM event WHERE lane = ? AND start_ns < ? ORDER BY start_ns DESC LIMIT 1", lane.id,
      rawNs);
  return rows.next() ? rows.integer() : rawNs;
}

bool visitMarks(Database& database, const Lane& lane, std::int64_t startNs, std::int64_t endNs,
                const std::function<bool(const SpanMark&)>& visit) {
  Rows rows = database.select(
      "SELECT start_ns, dur_ns, name, category, step, microbatch, peer, flags FROM event "
      "WHERE lane = ? AND start_ns >= ? AND start_ns < ?",
      lane.id, rawStartAt(database, lane, startNs), lane.clock.toRaw(endNs) + kClockSlackNs);
  while (rows.next()) {
    const SpanMark mark{.startNs = lane.clock.toRun(rows.integer()),
                        .durNs = rows.integer(),
                        .name = static_cast<NameId>(rows.integer()),
                        .category = static_cast<NameId>(rows.integer()),
                        .rank = lane.rank,
                        .track = lane.track,
                        .step = rows.integer(),
                        .microbatch = rows.smallInteger(),
                        .peer = rows.smallInteger(),
                        .passive = (rows.integer(0) & kPassiveFlag) != 0};
    if (mark.durNs < 0 || mark.durNs > kMaxTimeNs) database.failAsDamaged("a span has an impossible length");
    if (mark.startNs < endNs && reachOf(mark.startNs, mark.durNs) > startNs && !visit(mark)) return false;
  }
  return true;
}

bool visitSpans(Database& database, const Lane& lane, std::int64_t startNs, std::int64_t endNs,
                const std::function<bool(SpanRow&)>& visit, const EventFilter& filter) {
  startNs = std::clamp(startNs, -kMaxTimeNs, kMaxTimeNs);
  endNs = std::clamp(endNs, -kMaxTimeNs, kMaxTimeNs);
  const std::string sql =
      "SELECT (SELECT text FROM string WHERE id = name), (SELECT text FROM string WHERE id = category), "
      "start_ns, dur_ns, step, microbatch, part, action, (SELECT text FROM string WHERE id = traffic), peer, "
      "communicator, sequence, bytes, flags & 1, flags & 2, correlation, "
      "(SELECT json FROM argument WHERE id = argument) "
      "FROM event WHERE lane = ?1 AND start_ns >= ?2 AND start_ns < ?3 AND " +
      std::string(filter.sql);
  Rows rows = database.select(sql, lane.id, rawStartAt(database, lane, startNs),
                              lane.clock.toRaw(endNs) + kClockSlackNs);
  if (filter.value) rows.bindMore(*filter.value);
  while (rows.next()) {
    SpanRow span{.rank = lane.rank,
                 .track = lane.track,
                 .depth = lane.depth,
                 .name = rows.text(),
                 .category = rows.text(),
                 .startNs = lane.clock.toRun(rows.integer()),
                 .durNs = rows.integer(),
                 .step = rows.integer(),
                 .microbatch = rows.smallInteger(),
                 .part = rows.smallInteger(),
                 .action = rows.smallInteger(),
                 .traffic = rows.text(),
                 .peer = rows.smallInteger(),
                 .communicator = rows.integer(),
                 .sequence = rows.integer(),
                 .bytes = rows.integer(),
                 .unfinished = rows.integer() != 0,
                 .instant = rows.integer() != 0,
                 .correlation = rows.integer(),
                 .arguments = rows.text()};
    if (span.startNs < endNs && reachOf(span.startNs, span.durNs) > startNs && !visit(span)) return false;
  }
  return true;
}

}  // namespace weft
