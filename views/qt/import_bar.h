#pragma once
#include <deque>
#include <filesystem>
#include <thread>
#include <vector>

#include "views/qt/progress_strip.h"

namespace weft {

/// Imports traces in the background, and meanwhile shows a strip with the progress and a way to cancel.
class ImportBar : public ProgressStrip {
  Q_OBJECT
public:
  explicit ImportBar(std::filesystem::path runsFolder);

  /// Makes one new run file of files and folders, after the imports that were asked for earlier.
  void add(std::vector<std::filesystem::path> traces);

signals:
  void imported(const std::filesystem::path& run);
  void failed(const QString& message);

private:
  void startNext();
  void import(const std::vector<std::filesystem::path>& traces, const std::stop_token& stop);

  std::filesystem::path runsFolder_;
  std::deque<std::vector<std::filesystem::path>> waiting_;
  std::jthread thread_;
};

}  // namespace weft
