#pragma once
#include "views/scene/selection.h"
#include "views/scene/timeline/rank_tree.h"

namespace weft {

/// What is selected on a timeline, as plain text for any toolkit to lay out.
struct TimelineDetails {
  struct Line {
    std::vector<std::string> cells;
    std::optional<SpanPlace> target;  ///< The span that choosing the line goes to.
    std::vector<double> figures;      ///< What the cells after the first stand for, to sort by.
  };
  struct Table {
    std::vector<std::string> columns;
    std::vector<Line> lines;
  };
  std::string heading;  ///< Empty if nothing is selected.
  std::vector<Table> tables;
};

TimelineDetails spanDetails(const RunReader& run, const RankTree& tree, const SpanRow& span);
/// Adds the other ends of a span's links.
void addLinkDetails(TimelineDetails& details, const SpanRow& span, const std::vector<SpanLink>& links);

std::string rangeHeading(const RankTree& tree, TimeRange time, const std::vector<int>& ranks);
TimelineDetails rangeDetails(const RankTree& tree, TimeRange time, const std::vector<int>& ranks,
                             const std::vector<SpanTotal>& totals);

/// "1,234,567"
std::string groupedDigits(std::int64_t number);

}  // namespace weft
