#pragma once
#include "storage/run/notes.h"
#include "views/scene/timeline/details.h"
#include "views/scene/timeline/picture.h"
#include "views/scene/timeline/run_worker.h"

namespace weft {

/// Finds out about the span or the range that is selected.
class Inspector {
public:
  using Tree = std::shared_ptr<const RankTree>;
  using Locate = std::function<std::optional<SpanRow>(const RunReader&, const std::stop_token&)>;

  Inspector(const std::filesystem::path& file, const RunWorker::Host& host) : worker_(file, host) {}

  /// `locate` runs on another thread, and then `located` on this one. With no span, nothing else changes.
  void inspect(Tree tree, Locate locate, std::function<void(const std::optional<SpanRow>&)> located);
  /// A selection that is exactly one span is taken for that span.
  void inspect(const Tree& tree, const Selection& selection);
  void inspect(const Tree& tree, const Note& note);

  /// Returns whether the span or its links have changed.
  bool update();
  bool busy() const { return worker_.busy(); }

  const std::optional<SpanRow>& span() const { return span_; }
  const std::optional<Note>& note() const { return note_; }
  const Links& links() const { return links_; }
  const std::shared_ptr<const TimelineDetails>& details() const { return details_; }

private:
  void reset(TimelineDetails details);
  void addUp(Tree tree, TimeRange time, std::vector<int> ranks, std::string heading);

  std::optional<SpanRow> span_;
  std::optional<Note> note_;
  Links links_;
  std::shared_ptr<const TimelineDetails> details_ = std::make_shared<TimelineDetails>();
  bool changed_ = false;
  RunWorker worker_;
};

}  // namespace weft
