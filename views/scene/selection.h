#pragma once
#include <any>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/run/run_types.h"

namespace weft {

/// [startNs, endNs) on the run's clock, as in the `spans` view.
struct TimeRange {
  std::int64_t startNs = 0, endNs = 0;
  bool operator==(const TimeRange&) const = default;

  std::int64_t durNs() const { return endNs - startNs; }
};

/// The part of a run that all its views attend to. A part left empty chooses nothing, and so excludes
/// nothing.
struct Selection {
  std::optional<StepRange> steps;
  std::vector<int> ranks;  ///< Ascending, each once.
  std::optional<TimeRange> time;
  std::optional<int> microbatch;
  bool operator==(const Selection&) const = default;

  bool empty() const { return !steps && ranks.empty() && !time && !microbatch; }
  /// Whether any of `count` ranks from `first` is included, as all are if none is chosen.
  bool includesRank(int first, int count = 1) const;
  bool includesStep(std::int64_t step) const;

  /// With the parts that `chosen` has in place of its own. Steps and time go together: to choose either
  /// drops the other.
  Selection with(const Selection& chosen) const;
  /// As a click with Control does: ranks are added, or taken out if all were in, and steps and time stretch.
  Selection extendedBy(const Selection& chosen) const;
};

/// `count` ranks from `first`.
std::vector<int> ranksFrom(int first, int count);
/// "rank 3" or "ranks 0–3, 8", cut short if it has many pieces.
std::string ranksText(const std::vector<int>& ranks);

/// What a click on part of a scene means.
struct Pick {
  Selection selection;
  /// The id of the view in which a double click reveals it; empty for none.
  std::string view;
  /// The thing itself, such as a span or a sample, for the views that know its type.
  std::any item;
};

}  // namespace weft
