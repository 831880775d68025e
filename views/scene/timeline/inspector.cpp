#include "views/scene/timeline/inspector.h"

#include <utility>

#include "views/scene/text.h"

namespace weft {

bool Inspector::update() {
  worker_.deliver();
  return std::exchange(changed_, false);
}

void Inspector::reset(TimelineDetails details) {
  worker_.cancel();
  span_.reset();
  note_.reset();
  links_.reset();
  details_ = std::make_shared<TimelineDetails>(std::move(details));
  changed_ = true;
}

void Inspector::inspect(Tree tree, Locate locate,
                        std::function<void(const std::optional<SpanRow>&)> located) {
  // The links can take longer, so they come second.
  const auto readLinks = [this](const SpanRow& span) {
    worker_.submit([this, span](const RunReader& run, const std::stop_token& stop) {
      return
          [this, links = std::make_shared<const std::vector<SpanLink>>(SpanFinder(run, stop).linksOf(span))] {
            if (links->empty()) return;
            auto details = std::make_shared<TimelineDetails>(*details_);
            addLinkDetails(*details, *span_, *links);
            details_ = std::move(details);
            links_ = links;
            changed_ = true;
          };
    });
  };
  worker_.submit([this, readLinks, tree = std::move(tree), locate = std::move(locate),
                  located = std::move(located)](const RunReader& run, const std::stop_token& stop) {
    const std::optional<SpanRow> span = locate(run, stop);
    return [this, readLinks, located, span,
            details = span ? spanDetails(run, *tree, *span) : TimelineDetails{}] {
      if (span) {
        reset(details);
        span_ = span;
        readLinks(*span);
      }
      located(span);
    };
  });
}

void Inspector::inspect(const Tree& tree, const Selection& selection) {
  if (!selection.time) {
    reset({});
    return;
  }
  const TimeRange time = *selection.time;
  const std::string heading = rangeHeading(*tree, time, selection.ranks);
  reset({heading + ": adding up…"});
  const auto locate = [time, ranks = selection.ranks](const RunReader& run, const std::stop_token& /*stop*/) {
    std::optional<SpanRow> found;
    if (ranks.size() != 1) return found;
    for (SpanRow& span : run.spans(ranks.front(), time.startNs, time.startNs + 1, 256))
      if (selectionOf(span).time == time) found = std::move(span);
    return found;
  };
  inspect(tree, locate, [this, tree, time, ranks = selection.ranks](const std::optional<SpanRow>& span) {
    if (!span) addUp(tree, time, ranks, "");
  });
}

void Inspector::inspect(const Tree& tree, const Note& note) {
  const std::string heading = "Note: " + elided(note.text, 12000);
  reset({heading});
  note_ = note;
  const Selection selection = selectionOf(note);
  addUp(tree, *selection.time, selection.ranks, heading + "  ·  ");
}

void Inspector::addUp(Tree tree, TimeRange time, std::vector<int> ranks, std::string heading) {
  worker_.submit([this, time, tree = std::move(tree), ranks = std::move(ranks), heading = std::move(heading)](
                     const RunReader& run, const std::stop_token& stop) {
    auto details = std::make_shared<TimelineDetails>(
        rangeDetails(*tree, time, ranks, SpanFinder(run, stop).totals(ranks, time.startNs, time.endNs)));
    details->heading.insert(0, heading);
    return [this, details] { details_ = details; };
  });
}

}  // namespace weft
