#include "profiler/analysis/idle_causes.h"

#include <fmt/core.h>

#include <QTest>

using namespace weft;

namespace {

using Spans = std::vector<ActionSpan>;

ActionSpan work(std::string_view name, std::int64_t startNs, std::int64_t endNs, int stage = 0) {
  return {{.kind = SpanKind::Compute, .name = name, .step = 0, .part = stage}, startNs, endNs};
}

ActionSpan plain(SpanKind kind, std::int64_t startNs, std::int64_t endNs) {
  return {{.kind = kind}, startNs, endNs};
}

/// Part of a collective if `peer` is -1.
ActionSpan talk(SpanKind kind, int sequence, int peer, std::int64_t startNs, std::int64_t endNs) {
  return {{.kind = kind,
           .step = 0,
           .traffic = peer < 0 ? "gradient" : "pipeline",
           .peer = peer,
           .communicator = peer < 0 ? 1 : 0,
           .sequence = sequence},
          startNs,
          endNs};
}
ActionSpan post(int sequence, int peer, std::int64_t timeNs) {
  return talk(SpanKind::Post, sequence, peer, timeNs, timeNs);
}
ActionSpan wait(int sequence, int peer, std::int64_t startNs, std::int64_t endNs) {
  return talk(SpanKind::Wait, sequence, peer, startNs, endNs);
}

/// The idle intervals of a rank in the step from 0 to 100, as "start-end cause@peer".
QString idleOf(int rank, const std::vector<RankActivity>& ranks) {
  const RankAccount account = accountForStep({.endNs = 100}, ranks).at(rank);
  QStringList parts;
  for (const IdleRow& idle : account.idle)
    parts << QString::fromStdString(fmt::format("{}-{} {}{}", idle.startNs, idle.startNs + idle.durNs,
                                                toString(idle.cause),
                                                idle.peer < 0 ? "" : fmt::format("@{}", idle.peer)));
  if (account.totals.computeNs + account.totals.idleNs != 100) parts << "does not add up";
  return parts.join(", ");
}

}  // namespace

class IdleCausesTest : public QObject {
  Q_OBJECT
private slots:
  void findsFillAndDrain() {
    const std::vector<RankActivity> ranks{
        {{work("forward", 0, 10), post(0, 1, 10), work("forward", 10, 20), post(1, 1, 20), wait(2, 1, 20, 42),
          work("backward", 42, 62), wait(3, 1, 62, 72), work("backward", 72, 92), post(0, -1, 92),
          work("update", 92, 100)}},
        {{wait(0, 0, 0, 11), work("forward", 11, 21, 1), work("backward", 21, 41, 1), post(2, 0, 41),
          work("forward", 41, 51, 1), work("backward", 51, 71, 1), post(3, 0, 71), wait(0, -1, 71, 93),
          work("update", 93, 100)}}};
    QCOMPARE(idleOf(0, ranks),
             "20-41 pipeline_fill@1, 41-42 transfer@1, 62-71 pipeline_drain@1, 71-72 transfer@1");
    QCOMPARE(idleOf(1, ranks),
             "0-10 pipeline_fill@0, 10-11 transfer@0, 71-92 pipeline_drain@0, 92-93 transfer");
  }

  void blamesTheLastToArrive() {
    const std::vector<RankActivity> ranks{{{work("forward", 0, 10), wait(0, -1, 10, 100)}},
                                          {{work("forward", 0, 80), wait(0, -1, 80, 100)}},
                                          {{work("forward", 0, 50), wait(0, -1, 50, 100)}}};
    QCOMPARE(idleOf(0, ranks), "10-80 slower_rank@1, 80-100 transfer");
    QCOMPARE(idleOf(1, ranks), "80-100 transfer");
  }

  void followsAChainOfWaitsToItsCause() {
    const std::vector<RankActivity> ranks{{{plain(SpanKind::DataWait, 0, 10), work("encode vision", 10, 40),
                                            work("forward", 40, 50), post(0, 1, 50)}},
                                          {{wait(0, 0, 0, 50), work("forward", 50, 60, 1), post(1, 2, 60)}},
                                          {{wait(1, 1, 0, 60), work("forward", 60, 100, 2)}}};
    QCOMPARE(idleOf(2, ranks), "0-10 data_loading@0, 10-40 encoder@0, 40-60 pipeline_fill@1");
  }

  void countsWaitsButNotPostsInsideCompute() {
    const std::vector<RankActivity> ranks{
        {{work("forward", 0, 60), talk(SpanKind::Post, 0, -1, 10, 20), wait(0, -1, 20, 30),
          plain(SpanKind::Checkpoint, 70, 90), wait(1, -1, 75, 80)}},
        {{work("forward", 0, 100), post(0, -1, 25)}}};
    QCOMPARE(idleOf(0, ranks),
             "20-25 slower_rank@1, 25-30 transfer, 60-70 host, 70-90 checkpoint, 90-100 host");
  }

  void explainsGapsOnADeviceByTheHost() {
    const RankActivity rank{.main = {plain(SpanKind::Host, 0, 20), plain(SpanKind::DataWait, 20, 60)},
                            .device = {work("forward", 10, 40), work("backward", 70, kNeverEnded)}};
    QCOMPARE(idleOf(0, {rank}), "0-10 host, 40-60 data_loading, 60-70 host");
  }

  /// A step is explained as soon as all ranks have ended it, whatever they have recorded of the next.
  void aWaitInTheNextStepHasOneCauseWheneverItIsRead() {
    const auto next = [](ActionSpan span) {
      span.info.step = 1;
      return span;
    };
    const auto member = [](std::int64_t doneNs, const Spans& later) {
      RankActivity rank{{post(0, -1, 0), work("update", 0, doneNs)}};
      rank.main.insert(rank.main.end(), later.begin(), later.end());
      return rank;
    };
    const RankActivity outsider{{work("update", 0, 100)}};
    const Spans waiting{next(wait(1, -1, 70, kNeverEnded))}, posted{next(post(1, -1, 110))};
    for (const std::int64_t endNs : {kNeverEnded, std::int64_t{120}})
      for (const auto& [second, last] : {std::pair<Spans, Spans>{}, {waiting, {}}, {waiting, posted}})
        QCOMPARE(idleOf(0, {member(60, {next(wait(1, -1, 60, endNs))}), member(70, second), member(99, last),
                            outsider}),
                 "60-100 slower_rank@2");
    // All have come, so the rest is the transfer.
    QCOMPARE(
        idleOf(0, {member(60, {next(wait(1, -1, 60, kNeverEnded))}), member(70, {next(post(1, -1, 70))})}),
        "60-70 slower_rank@1, 70-100 transfer");
  }

  void admitsWhatItDoesNotKnow() {
    QCOMPARE(idleOf(0, {{{work("forward", 0, 50), wait(0, 1, 50, 100)}}, {}}), "50-100 unknown");
    QCOMPARE(idleOf(0, {{.main = {work("forward", 0, kNeverEnded)}, .lostFromNs = 30}}), "30-100 unknown");
    QCOMPARE(idleOf(0, {{.lostFromNs = -5}}), "0-100 unknown");
  }
};

QTEST_APPLESS_MAIN(IdleCausesTest)
#include "idle_causes_test.moc"
