// Writes and browses a generated run, beside one plain indexed SQLite table of the same spans.
// Usage: run_file_bench [SPANS [RANKS]]; 10,000,000 and 1,024 by default.
#include <fmt/core.h>
#include <sys/mman.h>

#include <bit>

#include "profiler/analysis/statistics.h"
#include "profiler/analysis/summary.h"
#include "storage/run/database.h"
#include "tests/bench/measuring.h"
#include "tests/synthetic/scratch.h"
#include "tests/synthetic/synthetic_run.h"

namespace {

using namespace weft;
using Path = std::filesystem::path;

constexpr int kPixels = 1600, kOverviewRows = 16, kDetailRanks = 8;

struct Figures {
  double writeS = 0, writeMb = 0;
  double firstMs = 0, zoomMs = 0, worstZoomMs = 0, panMs = 0, detailMs = 0, readMb = 0;
};

/// Gives each ended span of one rank to a function.
class SpanSink final : public Observer {
public:
  using Take = std::function<void(int rank, SpanTrack, std::size_t depth, const SpanInfo&, std::int64_t,
                                  std::int64_t)>;
  SpanSink(int rank, const Take& take) : rank_(rank), take_(take) {}
  void begin(SpanTrack /*track*/, const SpanInfo& span, std::int64_t timeNs) override {
    open_.emplace_back(span, timeNs);
  }
  void end(SpanTrack track, std::int64_t timeNs) override {
    take_(rank_, track, open_.size() - 1, open_.back().first, open_.back().second, timeNs);
    open_.pop_back();
  }

private:
  int rank_;
  const Take& take_;
  std::vector<std::pair<SpanInfo, std::int64_t>> open_;
};

void forEachSpan(const SyntheticJob& job, const SpanSink::Take& take,
                 const std::function<void(std::int64_t)>& afterStep) {
  std::vector<std::unique_ptr<SpanSink>> sinks;
  std::vector<Observer*> ranks;
  for (int rank = 0; rank < job.ranks(); ++rank)
    ranks.push_back(sinks.emplace_back(std::make_unique<SpanSink>(rank, take)).get());
  playSyntheticJob(job, ranks, afterStep);
}

/// With the same settings as a run file, and likewise committed at each step.
void writePlainTable(const Path& path, const SyntheticJob& job) {
  std::ofstream(path).flush();
  Database plain(path, Database::Mode::Write);
  plain.execute(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32768;"
      "PRAGMA wal_autocheckpoint = 8192;"
      "CREATE TABLE spans(rank, track, depth, name, category, start_ns, dur_ns, step, microbatch, part, "
      "action, traffic, "
      "peer, communicator, sequence, bytes); CREATE INDEX by_time ON spans(rank, start_ns); BEGIN");
  const auto insert = [&](int rank, SpanTrack track, std::size_t depth, const SpanInfo& span,
                          std::int64_t startNs, std::int64_t endNs) {
    plain.run("INSERT INTO spans VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", rank, track, depth, span.name,
              span.kind, startNs, endNs - startNs, span.step, IfSet{span.microbatch}, IfSet{span.part},
              span.action, span.traffic, IfSet{span.peer}, IfSet{span.communicator}, IfSet{span.sequence},
              span.bytes);
  };
  forEachSpan(job, insert, [&](std::int64_t) { plain.execute("COMMIT; BEGIN"); });
  plain.execute("COMMIT; PRAGMA journal_mode = DELETE");
}

/// The longest span and the count in each pixel. It is spared the spans that straddle the left edge.
void drawPlain(Database& plain, const TimelineQuery& query) {
  for (int first = query.firstRank; first < query.firstRank + query.rankCount; first += query.ranksPerRow) {
    Rows rows = plain.select(
        "WITH RECURSIVE ranks(r) AS (SELECT ?1 UNION ALL SELECT r + 1 FROM ranks WHERE r + 1 < ?1 + ?2) "
        "SELECT max(dur_ns), start_ns, name, count(*) FROM ranks CROSS JOIN spans "
        "WHERE rank = r AND start_ns BETWEEN ?3 AND ?4 AND (?2 = 1 OR (depth = 0 AND track = 0)) "
        "GROUP BY track, depth, (start_ns - ?3) / ?5",
        first, query.ranksPerRow, query.startNs, query.endNs,
        1 + (query.endNs - query.startNs) / query.pixels);
    while (rows.next()) continue;
  }
}

/// Zooms by halves from the whole run to 1/65,536 of it, and pans at 1/16 of the run.
void browse(const RunInfo& run, const std::function<void(const TimelineQuery&)>& draw, Figures& figures) {
  const std::int64_t wholeNs = run.endNs - run.startNs, centreNs = run.startNs + wholeNs / 2;
  const int ranksPerRow = static_cast<int>(std::bit_ceil<unsigned>(std::max(1, run.ranks / kOverviewRows)));
  const auto overview = [&](std::int64_t startNs, std::int64_t widthNs) {
    return millisecondsOf([&] { draw({startNs, startNs + widthNs, kPixels, 0, run.ranks, ranksPerRow}); });
  };
  figures.firstMs += overview(run.startNs, wholeNs);
  std::vector<double> zooms, details, pans;
  for (int halvings = 1; halvings <= 16; ++halvings) {
    const std::int64_t widthNs = wholeNs >> halvings, startNs = centreNs - widthNs / 2;
    zooms.push_back(overview(startNs, widthNs));
    details.push_back(millisecondsOf([&] { draw({startNs, startNs + widthNs, kPixels, 0, kDetailRanks}); }));
  }
  for (int move = 0; move < 7; ++move)
    pans.push_back(overview(run.startNs + move * (wholeNs / 8), wholeNs / 16));
  figures.zoomMs = medianOf(zooms);
  figures.worstZoomMs = std::ranges::max(zooms);
  figures.detailMs = std::ranges::max(details);
  figures.panMs = medianOf(pans);
}

}  // namespace

int main(int argc, char** argv) {
  const double spans = argc > 1 ? std::strtod(argv[1], nullptr) : 1e7;
  const double ranks = argc > 2 ? std::strtod(argv[2], nullptr) : 1024;
  if (!(spans >= 1 && spans <= 1e10 && ranks >= 1 && ranks <= 65536)) {
    fmt::print(stderr, "Usage: run_file_bench [SPANS [RANKS]]\n");
    return 2;
  }
  const SyntheticJob job = syntheticJobOf(spans, static_cast<int>(ranks), 5);
  const Scratch folder;
  const Path runPath = folder / "run.weft", plainPath = folder / "plain.db";
  auto* shared = static_cast<Figures*>(
      mmap(nullptr, 2 * sizeof(Figures), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  Figures &weft = shared[0], &plain = shared[1];

  weft.writeMb =
      peakMbOf([&] { weft.writeS = millisecondsOf([&] { writeSyntheticRun(runPath, job); }) / 1000; });
  plain.writeMb =
      peakMbOf([&] { plain.writeS = millisecondsOf([&] { writePlainTable(plainPath, job); }) / 1000; });
  const RunInfo info = RunReader(runPath).info();
  weft.readMb = peakMbOf([&] {
    std::optional<RunReader> run;
    weft.firstMs = millisecondsOf([&] { run.emplace(runPath); });
    browse(info, [&](const TimelineQuery& query) { run->timeline(query); }, weft);
  });
  plain.readMb = peakMbOf([&] {
    Database table(plainPath, Database::Mode::Read);
    browse(info, [&](const TimelineQuery& query) { drawPlain(table, query); }, plain);
  });

  const auto count = static_cast<double>(info.spans);
  const RunReader run(runPath);
  const auto idle = std::get<std::int64_t>(run.query("SELECT count(*) FROM idle").rows.at(0).at(0));
  fmt::print(
      "{} spans, {} ranks, {} steps. The run file also holds {} idle intervals, and loads and transfers.\n",
      info.spans, info.ranks, job.steps, idle);
  fmt::print("{:<36} {:>10} {:>12} {:>8}\n", "", "run file", "plain table", "ratio");
  const auto line = [](std::string_view name, double ours, double theirs) {
    fmt::print("{:<36} {:>10.1f} {:>12.1f} {:>8.3f}\n", name, ours, theirs, ours / theirs);
  };
  const auto bytesPerSpan = [&](const Path& path) { return static_cast<double>(file_size(path)) / count; };
  line("write, thousand spans/s", count / weft.writeS / 1000, count / plain.writeS / 1000);
  line("bytes per span", bytesPerSpan(runPath), bytesPerSpan(plainPath));
  line("open and first picture, ms", weft.firstMs, plain.firstMs);
  line("zoom, all ranks, median ms", weft.zoomMs, plain.zoomMs);
  line("zoom, all ranks, worst ms", weft.worstZoomMs, plain.worstZoomMs);
  line("pan, all ranks, median ms", weft.panMs, plain.panMs);
  line("zoom, 8 ranks in detail, worst ms", weft.detailMs, plain.detailMs);
  line("peak memory writing, MB", weft.writeMb, plain.writeMb);
  line("peak memory browsing, MB", weft.readMb, plain.readMb);
  fmt::print("{:<36} {:>10.1f}\n", "summary with findings, ms", millisecondsOf([&] { summarize(run); }));
}
