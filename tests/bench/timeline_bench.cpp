// Browses a generated run as a person would, at 60 frames a second, and times what the window's thread does
// for each frame. The peer draws the same pictures, but reads the run file for every frame. Usage:
// timeline_bench [SPANS [RANKS [FILE]]]; 100,000,000 and 1,024 by default. FILE is kept, and used again.
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

#include "tests/bench/measuring.h"
#include "tests/synthetic/synthetic_run.h"
#include "views/imgui/imgui_canvas.h"
#include "views/scene/timeline_browser.h"
#include "views/scene/timeline_chart.h"

namespace {

using namespace weft;
using Clock = std::chrono::steady_clock;
using Path = std::filesystem::path;

constexpr Size kSize{1600, 900};
constexpr std::chrono::microseconds kFrame(16'667);
constexpr int kKernelsPerAction = 40, kFramesPerPeerFrame = 100;

double percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size()))) - 1);
}

class Window {
public:
  /// Says how long it took until every row had a picture, and until all were sharp.
  std::string open(const Path& file) {
    const auto isUnread = [this](const Shape& shape) {
      return shape.ink == Ink::Panel && view.scene().plot.contains(shape.box.center());
    };
    const double firstMs = millisecondsOf([&] {
      browser.onFailed = [](const std::string& message) { throw std::runtime_error(message); };
      browser.open(file);
      do frame();
      while (browser.tree() == nullptr || std::ranges::any_of(view.scene().shapes, isUnread));
    });
    return fmt::format("{:.0f} ms, sharp at {:.0f} ms", firstMs, firstMs + settle());
  }

  void frame() {
    const Clock::time_point start = Clock::now();
    const double seconds = std::chrono::duration<double>(start - std::exchange(last_, start)).count();
    frameMs.push_back(millisecondsOf([&] {
      browser.update(seconds);
      canvas.frame(view, kSize, Theme::Light);
    }));
    mostShapes = std::max(mostShapes, view.scene().shapes.size());
    if (frameMs.size() % kFramesPerPeerFrame == 0) visited.push_back(view.viewport());
    std::this_thread::sleep_until(start + kFrame);
  }

  double settle() {
    return millisecondsOf([&] {
      frame();
      do frame();
      while (browser.busy());
    });
  }

  void hold(char key, const std::function<bool(int frames)>& done) {
    browser.press(key);
    for (int frames = 0; !done(frames); ++frames) frame();
    browser.release(key);
    settleMs.push_back(settle());
  }

  /// From the whole run to 20 ns, panning both ways at every eighth of the width before, and back in one go.
  void tour() {
    frameMs.clear();
    settleMs.clear();
    mostShapes = 0;
    view.move(Move::ShowAll);
    settleMs.push_back(settle());
    const Domain domain = view.chart()->domain().value();
    view.mouse({Point{kSize.width * 0.6F, 120}});
    while (view.window().length() > 2 * domain.narrowest) {
      const double target = std::max(view.window().length() / 8, 2 * domain.narrowest);
      hold('w', [&](int) { return view.window().length() <= target; });
      if (view.window().length() < 1e5) continue;
      for (const char key : {'d', 'a'}) hold(key, [](int frames) { return frames >= 30; });
    }
    hold('s', [&](int) { return view.window().length() >= domain.whole.length(); });
  }

  ImGuiCanvas canvas{1};
  ChartView view;
  TimelineBrowser browser{view};
  std::vector<double> frameMs, settleMs;
  std::vector<Viewport> visited;
  std::size_t mostShapes = 0;

private:
  Clock::time_point last_ = Clock::now();
};

/// Whether the planted span is marked in a picture of the whole run.
bool showsOutlier(Window& window, const SyntheticJob& job) {
  window.view.move(Move::ShowAll);
  window.settle();
  const std::string place = fmt::format("on rank {}\nstep {},", job.ranks() - 1, job.outlierStep);
  return std::ranges::any_of(window.view.scene().hits, [&](const HitArea& hit) {
    const std::string text = hit.tooltip ? hit.tooltip() : "";
    return text.starts_with("Unusually long: forward") && text.find(place) != std::string::npos;
  });
}

void dropFromPageCache(const Path& file) {
  const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  fdatasync(descriptor);
  posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
  close(descriptor);
}

void browse(const Path& file, const SyntheticJob& job) {
  dropFromPageCache(file);
  fmt::print("First picture from disk: {}\n", Window().open(file));
  Window window;
  fmt::print("From the page cache: {}\n\n", window.open(file));
  fmt::print("{:<28} {:>6} {:>9} {:>7} {:>7} {:>7} {:>17} {:>8}\n", "", "frames", "median ms", "p99 ms",
             "max ms", "shapes", "sharp, median/max", "outlier");
  const auto tour = [&](std::string_view name, bool looksForOutlier) {
    window.tour();
    fmt::print("{:<28} {:>6} {:>9.2f} {:>7.2f} {:>7.2f} {:>7} {:>8.0f} /{:>4.0f} ms", name,
               window.frameMs.size(), percentile(window.frameMs, 0.5), percentile(window.frameMs, 0.99),
               percentile(window.frameMs, 1), window.mostShapes, percentile(window.settleMs, 0.5),
               percentile(window.settleMs, 1));
    fmt::print(" {:>8}\n", !looksForOutlier ? "" : showsOutlier(window, job) ? "marked" : "MISSING");
  };
  tour("as opened", true);
  window.browser.toggle(RowKey::ofGroup(0));
  for (int rank = 0; rank < 4; ++rank) window.browser.toggle(RowKey::ofRank(rank));
  window.browser.showCriticalPath(true);
  window.browser.showArrows(true);
  tour("expanded, path and arrows", false);
  for (int rank = 0; rank < 4; ++rank) window.browser.toggle(RowKey::ofRank(rank));
  window.browser.showCriticalPath(false);
  window.browser.showArrows(false);
  window.browser.setGrouping(Grouping::None);
  window.visited.clear();
  tour("all ranks, no groups", true);

  const RunReader run(file);
  std::vector<double> peerMs;
  for (const Viewport& viewport : window.visited) {
    ChartView view;
    peerMs.push_back(millisecondsOf([&] {
      view.setChart(timelineChart(run, window.browser.tree()->sharedOutline(), viewport));
      view.show(viewport.window);
      window.canvas.frame(view, kSize, Theme::Light);
    }));
  }
  fmt::print(
      "\nReading in each of {} of those last frames: median {:.0f} ms, max {:.0f} ms. Ratio of medians: "
      "{:.4f}\n",
      peerMs.size(), percentile(peerMs, 0.5), percentile(peerMs, 1),
      percentile(window.frameMs, 0.5) / percentile(peerMs, 0.5));
}

}  // namespace

int main(int argc, char** argv) {
  const double spans = argc > 1 ? std::strtod(argv[1], nullptr) : 1e8;
  const double ranks = argc > 2 ? std::strtod(argv[2], nullptr) : 1024;
  if (!(spans >= 1 && spans <= 1e10 && ranks >= 1 && ranks <= 65536)) {
    fmt::print(stderr, "Usage: timeline_bench [SPANS [RANKS [FILE]]]\n");
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  SyntheticJob job = syntheticJobOf(spans, static_cast<int>(ranks), kKernelsPerAction);
  job.outlierStep = job.steps * 5 / 8;
  job.live = false;
  const Path file =
      argc > 3 ? Path(argv[3])
               : Path(WEFT_BIN_DIR).parent_path() / fmt::format("timeline-{:.0f}-{:.0f}.weft", spans, ranks);
  if (!exists(file)) {
    fmt::print(stderr, "Generating {}, about {:.1f} GB. It is kept for the next time.\n", file.string(),
               spans * 60 / 1e9);
    const Path draft = file.string() + ".partial";
    std::filesystem::remove(draft);
    peakMbOf([&] { writeSyntheticRun(draft, job); });
    std::filesystem::rename(draft, file);
  }
  const RunInfo info = RunReader(file).info();
  if (info.ranks != job.ranks() || static_cast<double>(info.spans) < spans) {
    fmt::print(stderr, "{} is another run than the one asked for. Name another file.\n", file.string());
    return 2;
  }
  fmt::print("{} spans, {} ranks, {} steps, {:.1f} GB; {:.0f} x {:.0f} pixels\n", info.spans, info.ranks,
             job.steps, static_cast<double>(file_size(file)) / 1e9, kSize.width, kSize.height);
  fmt::print("Peak memory: {:.0f} MB\n", peakMbOf([&] { browse(file, job); }));
}
