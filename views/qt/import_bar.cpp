#include "views/qt/import_bar.h"

#include <fmt/core.h>

#include <QElapsedTimer>
#include <array>

#include "profiler/analysis/units.h"
#include "profiler/import/import.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {
namespace fs = std::filesystem;

constexpr int kProgressIntervalMs = 100;

/// After the one file, or else the folder.
std::string nameOf(const std::vector<fs::path>& traces) {
  fs::path path = absolute(traces.front()).lexically_normal();
  if (traces.size() > 1 || !path.has_filename()) path = path.parent_path();
  const std::string name = path.filename().string();
  return name.empty() || name.front() == '.' ? "trace" : name.substr(0, name.find('.'));
}

fs::path unusedRunFile(const fs::path& folder, const std::string& name) {
  create_directories(folder);
  fs::path file = folder / (name + ".weft");
  for (int number = 2; exists(file); ++number) file = folder / fmt::format("{}-{}.weft", name, number);
  return file;
}

}  // namespace

ImportBar::ImportBar(fs::path runsFolder) : ProgressStrip("import"), runsFolder_(std::move(runsFolder)) {
  connect(this, &ProgressStrip::cancelled, this, [this] {
    waiting_.clear();
    thread_.request_stop();
  });
}

void ImportBar::add(std::vector<fs::path> traces) {
  waiting_.push_back(std::move(traces));
  if (!thread_.joinable()) startNext();
}

void ImportBar::startNext() {
  setVisible(!waiting_.empty());
  if (waiting_.empty()) return;
  setProgress(tr("Importing %1").arg(qtText(nameOf(waiting_.front()))), 0);
  thread_ = std::jthread(
      [this, traces = std::move(waiting_.front())](const std::stop_token& stop) { import(traces, stop); });
  waiting_.pop_front();
}

void ImportBar::import(const std::vector<fs::path>& traces, const std::stop_token& stop) {
  const auto onWindowThread = [this](auto call) {
    QMetaObject::invokeMethod(this, std::move(call), Qt::QueuedConnection);
  };
  const std::string name = nameOf(traces);
  QElapsedTimer sinceShown;
  const auto showProgress = [&](const ImportProgress& progress) {
    if (sinceShown.isValid() && sinceShown.elapsed() < kProgressIntervalMs) return;
    sinceShown.start();
    constexpr std::array kVerbs{"reading", "storing", "analysing"};
    const auto phase = static_cast<std::size_t>(progress.phase);
    const QString text = qtText(fmt::format("Importing {}: {} {} events", name, kVerbs.at(phase),
                                            countText(static_cast<double>(progress.eventsRead))));
    const auto percent = static_cast<int>(100 * (phase + progress.fraction) / kVerbs.size());
    onWindowThread([this, text, percent] { setProgress(text, percent); });
  };
  try {
    const fs::path run = unusedRunFile(runsFolder_, name);
    importTraces(traces, run, {.onProgress = showProgress, .stop = stop});
    onWindowThread([this, run] { emit imported(run); });
  } catch (const std::exception& error) {
    if (!stop.stop_requested())
      onWindowThread([this, message = qtText(error.what())] { emit failed(message); });
  }
  onWindowThread([this] {
    thread_.join();
    startNext();
  });
}

}  // namespace weft
