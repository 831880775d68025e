#include <QTest>
#include <cmath>
#include <random>

#include "storage/run/database.h"
#include "storage/run/run_reader.h"
#include "storage/run/run_writer.h"
#include "storage/run/zoom_cells.h"
#include "tests/synthetic/scratch.h"
#include "tests/synthetic/synthetic_run.h"

using namespace weft;

namespace {

struct Interval {
  std::int64_t startNs, durNs;
};

/// Writes bursts of spans to the ranks in any order, and remembers them.
class RandomRun {
public:
  RandomRun(const std::filesystem::path& path, int ranks, std::int64_t originNs, unsigned seed)
      : writer(path, {.ranks = ranks}),
        spans(ranks),
        random_(seed),
        originNs_(originNs),
        endsNs_(ranks, originNs) {
    for (int rank = 0; rank < ranks; ++rank)
      tracks_.push_back(writer.addTrack(rank, TrackKind::Main, "main"));
  }

  void addBurst() {
    const std::size_t rank = random_() % spans.size();
    const std::int64_t scale = std::int64_t{1} << (random_() % 12);
    for (auto count = random_() % 2500; count > 0; --count) {
      const Interval span{endsNs_[rank] + below(scale), below(random_() % 2000 == 0 ? 3'000'000 : 2 * scale)};
      writer.addSpan({.track = tracks_[rank], .startNs = span.startNs, .durNs = span.durNs});
      spans[rank].push_back(span);
      endsNs_[rank] = span.startNs + span.durNs;
    }
  }

  TimelineQuery randomQuery() {
    const std::int64_t lengthNs = std::ranges::max(endsNs_) - originNs_ + 1;
    const std::int64_t widthNs = 1 + (64 * lengthNs >> (random_() % 16));
    const std::int64_t startNs = originNs_ + below(lengthNs) - widthNs / 2;
    return {.startNs = startNs,
            .endNs = startNs + widthNs,
            .pixels = 400,
            .ranksPerRow = 1 << (random_() % 3 * 2 + random_() % 2)};
  }

  RunWriter writer;
  std::vector<std::vector<Interval>> spans;

private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  std::mt19937_64 random_;
  std::int64_t originNs_;
  std::vector<std::int64_t> endsNs_;
  std::vector<TrackId> tracks_;
};

/// Compares a timeline with a pass over all the spans.
void checkTimeline(const RandomRun& truth, const TimelineQuery& query, const Timeline& timeline) {
  const std::int64_t cellNs = timeline.cellNs, fromNs = query.startNs & -cellNs;
  const std::int64_t toNs = (query.endNs + cellNs - 1) & -cellNs;
  for (const TimelineRow& row : timeline.rows) {
    std::int64_t count = 0, longestNs = -1;
    double coveredNs = 0, lanes = 0;
    for (int rank = row.firstRank; rank < row.firstRank + row.rankCount; ++rank) {
      lanes += truth.spans[rank].empty() ? 0 : 1;
      for (const auto [startNs, durNs] : truth.spans[rank]) {
        if (startNs >= toNs) break;
        if (startNs < fromNs && startNs + durNs <= fromNs) continue;
        count += startNs >= fromNs ? 1 : 0;
        longestNs = std::max(longestNs, durNs);
        coveredNs += static_cast<double>(std::min(startNs + durNs, toNs) - std::max(startNs, fromNs));
      }
    }
    std::int64_t shownLongestNs = -1;
    for (const TimelineSlice& slice : row.slices) {
      count -= slice.count;
      shownLongestNs = std::max(shownLongestNs, slice.longest.durNs);
      coveredNs -= slice.fill * lanes * static_cast<double>(slice.endNs - slice.startNs);
    }
    QCOMPARE(count, 0);
    QCOMPARE(shownLongestNs, longestNs);
    QVERIFY(std::ssize(row.slices) <= query.pixels * 4 / 3 + 2);
    if (query.ranksPerRow > 1)
      QVERIFY(std::abs(coveredNs) <= 1e-3 * lanes * static_cast<double>(toNs - fromNs));
  }
}

std::int64_t numberOf(const RunReader& run, std::string_view sql) {
  return std::get<std::int64_t>(run.query(sql).rows.at(0).at(0));
}

}  // namespace

class RunTimelineTest : public QObject {
  Q_OBJECT
private slots:
  void agreesWithTheSpansLiveAndFinished() {
    for (unsigned seed = 0; seed < (qEnvironmentVariableIsSet("WEFT_FULL_TESTS") ? 60U : 3U); ++seed) {
      const Scratch folder;
      RandomRun truth(folder / "a.weft", std::array{1, 9, 18}[seed % 3],
                      seed % 2 == 1 ? -2'000'000 : 1'700'000'000'000'000'000, seed);
      const RunReader run(folder / "a.weft");
      for (int round = 0; round < 90; ++round) {
        if (round < 50) {
          truth.addBurst();
          truth.writer.commit();
        }
        if (round == 60) {
          QVERIFY(numberOf(run, "SELECT count(*) FROM zoom_tile") > 0);
          truth.writer.finish(RunState::Finished);
        }
        const TimelineQuery query = truth.randomQuery();
        checkTimeline(truth, query, run.timeline(query));
        QVERIFY2(!QTest::currentTestFailed(), qPrintable(QString("seed %1, round %2").arg(seed).arg(round)));
      }
    }
  }

  /// With the spans gone, whatever is still shown came from the zoom levels.
  void readsFewSpansWhenZoomedOut() {
    const Scratch folder;
    const auto shownWithoutSpans = [&](int ranksPerRow) {
      const RunReader run(folder / "a.weft");
      const auto copy = folder / "copy.weft";
      std::filesystem::remove(copy);
      Database(folder / "a.weft", Database::Mode::Write).run("VACUUM INTO ?", copy.string());
      Database(copy, Database::Mode::Write).execute("DELETE FROM event");
      const TimelineQuery query{run.info().startNs, run.info().endNs, 300, 0, 8, ranksPerRow};
      const auto countIn = [&](const RunReader& reader) {
        std::int64_t count = 0;
        const Timeline timeline = reader.timeline(query);
        for (const TimelineSlice& slice : timeline.rows.at(ranksPerRow == 1 ? 1 : 0).slices)
          count += slice.count;
        return count;
      };
      QVERIFY(countIn(run) > 10 * kDenseTileSpans);
      QVERIFY(countIn(run) - countIn(RunReader(copy)) <= 3 * kDenseTileSpans);
    };
    const auto check = [&] {
      shownWithoutSpans(1);
      shownWithoutSpans(8);
    };
    writeSyntheticRun(folder / "a.weft", {.dp = 4, .steps = 50, .kernelsPerAction = 15},
                      [&](std::int64_t step) {
                        if (step == 48) check();
                      });
    check();
  }

  void showsALoneOutlierAmongManyRanks() {
    const Scratch folder;
    writeSyntheticRun(folder / "a.weft", {.dp = 16, .pp = 4, .steps = 12, .outlierStep = 7});
    const RunReader run(folder / "a.weft");
    const Timeline timeline = run.timeline({run.info().startNs, run.info().endNs, 50, 0, 64, 64});
    QCOMPARE(timeline.rows.size(), 2U);
    const auto isOutlier = [&](const TimelineSlice& slice) {
      return timeline.text(slice.longest.name) == "forward" && slice.longest.durNs > 150'000'000;
    };
    const auto found = std::ranges::find_if(timeline.rows[0].slices, isOutlier);
    QVERIFY(found != timeline.rows[0].slices.end());
    const SpanRow span = run.spanAt(found->longest.track, 0, found->longest.startNs).value();
    QVERIFY(span.rank == 63 && span.step == 7);
  }

  void putsPartlyOverlappingSpansOnTwoRows() {
    const Scratch folder;
    RunWriter writer(folder / "a.weft", {.ranks = 1});
    const TrackId track = writer.addTrack(0, TrackKind::Device, "stream");
    for (const std::int64_t startNs : {0, 60, 120})
      writer.addSpan({.track = track, .startNs = startNs, .durNs = 100});
    writer.finish(RunState::Finished);
    const RunReader run(folder / "a.weft");
    const Timeline timeline = run.timeline({70, 130, 60});
    QCOMPARE(timeline.rows.at(0).slices.size(), 2U);
    const TimelineSlice slice = timeline.rows.at(1).slices.at(0);
    QVERIFY(!slice.folded && slice.startNs == 60 && slice.endNs == 160);
    QCOMPARE(run.spans(0, 0, 1000, 2).at(1).startNs, 60);
    QCOMPARE(run.timeline({INT64_MIN, INT64_MAX, 1}).rows.at(0).slices.at(0).count, 2);
    QVERIFY(!refusalOf([&] { run.timeline({.ranksPerRow = 3}); }).empty());
  }
};

QTEST_APPLESS_MAIN(RunTimelineTest)
#include "run_timeline_test.moc"
