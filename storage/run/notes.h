#pragma once
#include <vector>

#include "storage/run/run_reader.h"

namespace weft {

/// A remark on a stretch of a run, on the run's clock.
struct Note {
  std::int64_t startNs = 0, endNs = 0;
  int rank = -1;  ///< -1 is all ranks.
  std::string text;
  auto operator<=>(const Note&) const = default;
};

/// The notes of one run. They are kept in RUN.weft.notes.json, or under $XDG_DATA_HOME/weft/notes where the
/// run's folder cannot be written, and never in the run file. Several programs may change them at once.
/// A damaged file throws std::invalid_argument and is left alone; a failed write throws std::runtime_error.
class RunNotes {
public:
  /// `createdNs` is RunInfo's. It tells the run from an earlier one of the same name.
  RunNotes(const std::filesystem::path& runFile, std::int64_t createdNs);

  /// In time order.
  std::vector<Note> read() const;
  void add(const Note& note) const;
  void remove(const Note& note) const;

private:
  std::filesystem::path beside_, fallback_;
  std::int64_t createdNs_;
};

std::vector<Note> readNotes(const RunReader& run);

}  // namespace weft
