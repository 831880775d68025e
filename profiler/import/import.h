#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "profiler/analysis/trace_analysis.h"

namespace weft {

enum class ImportPhase : std::uint8_t { Reading, Storing, Analysing };

struct ImportProgress {
  ImportPhase phase = ImportPhase::Reading;
  double fraction = 0;  ///< Of the phase, from 0 to 1.
  std::int64_t eventsRead = 0;
  std::filesystem::path file;  ///< While reading.
};

struct ImportOptions {
  /// Numbers the ranks in the order of the files, whatever the files say.
  bool renumberRanks = false;
  /// Replaces the run file, once the new one is whole.
  bool overwrite = false;
  /// Host spans whose names start with this are steps, numbered by the digits that end them or else in turn.
  std::string stepRange;
  TraceRules rules;
  /// Called often, on the thread that imports.
  std::function<void(const ImportProgress&)> onProgress;
  /// Another thread cancels through it.
  std::stop_token stop;
  /// Events beyond this are sorted on disk, beside the run file.
  std::size_t sortMemoryBytes = std::size_t{96} << 20;
};

/// What became of one file. Events read = stored + rejected.
struct ImportedFile {
  std::filesystem::path path;
  std::string format;  ///< "kineto", "chrome", "nsight", "straggler", "flight-recorder" or "weft".
  std::int64_t read = 0, stored = 0;
  std::map<std::string, std::int64_t> rejected;  ///< By reason.
  std::int64_t repairs = 0;                      ///< Places where it broke its format, and was understood.
  bool truncated = false;

  std::int64_t rejectedCount() const;
};

struct ImportReport {
  std::vector<ImportedFile> files;
  std::vector<int> ranks;  ///< Those that are present, in order.
  std::vector<std::string> warnings;

  /// Of all files; the format is "mixed" if they differ.
  ImportedFile total() const;
};

struct ImportCancelled : std::runtime_error {
  ImportCancelled() : std::runtime_error("The import was cancelled, and no run file was written.") {}
};

/// Makes one analysed run file of trace files and folders of them, without holding their events in
/// memory. Throws std::invalid_argument for bad input or if `runFile` exists, std::runtime_error if writing
/// fails, and ImportCancelled; in each case it leaves no file behind.
ImportReport importTraces(const std::vector<std::filesystem::path>& paths,
                          const std::filesystem::path& runFile, const ImportOptions& options = {});

}  // namespace weft
