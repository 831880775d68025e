#include "profiler/import/staging/step_ranges.h"

#include <fmt/core.h>

#include <charconv>

namespace weft {

void StepRanges::noteName(std::string_view name, NameId id, const ImportedFile& file) {
  if (prefix_.empty()) return;
  if (name.starts_with(prefix_)) {
    name.remove_prefix(prefix_.size());
    name.remove_prefix(name.find_last_not_of("0123456789") + 1);
    std::from_chars(name.data(), name.data() + name.size(), numbers_.try_emplace(id, -1).first->second);
  } else if (name.starts_with("ProfilerStep#")) {
    throw std::invalid_argument(fmt::format(
        "'{}' already marks its steps, as with '{}'. Leave out --step-range.", file.path.string(), name));
  }
}

bool StepRanges::marks(NewSpan& span, const TraceThread& thread) {
  const auto number = numbers_.find(span.name);
  if (number == numbers_.end() || span.instant || thread.kind == TrackKind::Device ||
      thread.place.device >= 0 || (&thread == thread_ && span.startNs < endNs_))
    return false;
  if (&thread != thread_) next_ = 0;
  thread_ = &thread;
  endNs_ = span.unfinished ? std::numeric_limits<std::int64_t>::max() : span.startNs + span.durNs;
  span.step = number->second >= 0 ? number->second : next_;
  next_ = span.step + 1;
  return true;
}

std::string StepRanges::warning() const {
  if (prefix_.empty() || thread_ != nullptr) return {};
  return fmt::format("No host range has a name that starts with '{}', so --step-range marks no steps.",
                     prefix_);
}

}  // namespace weft
