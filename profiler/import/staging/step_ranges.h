#pragma once
#include "profiler/import/staging/trace_sink.h"

namespace weft {

/// Makes steps of the host's ranges whose names start with a prefix. A range inside a step is not one.
class StepRanges {
public:
  /// An empty prefix matches nothing.
  explicit StepRanges(std::string prefix) : prefix_(std::move(prefix)) {}

  /// Throws std::invalid_argument if the trace marks its steps in another way.
  void noteName(std::string_view name, NameId id, const ImportedFile& file);
  /// Gives the span its step, if it is one. Spans must come by thread and start, the outer ones first.
  bool marks(NewSpan& span, const TraceThread& thread);
  /// Empty unless the prefix was given in vain.
  std::string warning() const;

private:
  std::string prefix_;
  std::map<NameId, int> numbers_;        ///< Of the names that match; -1 for those with none.
  const TraceThread* thread_ = nullptr;  ///< Of the latest step.
  std::int64_t next_ = 0, endNs_ = 0;
};

}  // namespace weft
