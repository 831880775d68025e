#pragma once
#include "storage/run/notes.h"
#include "views/scene/chart_view.h"
#include "views/scene/timeline/details.h"

namespace weft {

/// An interactive timeline with no toolkit. It keeps the chart of a ChartView, takes over that view's clicks
/// and wheel, and reads the run on threads of its own. The host paints the view, passes it the mouse, and
/// calls update(). All calls come from one thread, and none waits for the run file.
class TimelineBrowser {
public:
  /// `wake` is called from other threads when update() has something to do. A host that updates on every
  /// frame needs none. The view must outlive the browser.
  explicit TimelineBrowser(ChartView& view, std::function<void()> wake = {});
  ~TimelineBrowser();
  TimelineBrowser(const TimelineBrowser&) = delete;
  TimelineBrowser& operator=(const TimelineBrowser&) = delete;

  /// Called when a person changes the view's selection here. A host changes it with ChartView::setSelection.
  std::function<void(const Selection&)> onSelected;
  std::function<void(const std::string&)> onFailed;

  /// Reads a run, and again each second while it is being written.
  void open(const std::filesystem::path& file);
  /// For a host that reads outlines itself, and calls this with each.
  void show(const std::filesystem::path& file, std::shared_ptr<const RunOutline> outline);
  void close();
  /// `seconds` have passed since the last call. Returns whether it is moving, and so wants another call soon.
  bool update(double seconds);
  /// Whether it is still moving or reading.
  bool busy() const;
  ChartView& view() const { return view_; }
  /// Null until a run has been read.
  const RankTree* tree() const;

  /// W, A, S and D move until they are released. Returns whether the timeline has a use for the lower-case
  /// key.
  bool press(char key);
  void release(char key);

  void setGrouping(Grouping grouping);
  /// Expands or collapses a group, a rank, or a track's deepest rows.
  void toggle(const RowKey& row);
  void togglePin(const RowKey& row);
  bool showsCriticalPath() const;
  void showCriticalPath(bool shown);
  /// Those of all spans in sight. The selected span's always show.
  bool showsArrows() const;
  void showArrows(bool shown);

  /// Dims what does not match, and counts what does, in the selected ranks or else in all. See SpanPattern.
  void search(const std::string& text);
  const std::string& searchText() const { return searchText_; }
  void findNext(bool backwards);
  /// Of the search and the arrows, such as "12 matches".
  std::string status() const;

  /// Selects a span and brings it into sight.
  void goTo(const SpanPlace& place);
  /// Brings a selection into sight.
  void reveal(const Selection& selection);
  void clearSelection();
  /// Never null, and another object after each change.
  std::shared_ptr<const TimelineDetails> details() const;

  std::vector<Note> notes() const;
  std::optional<Note> selectedNote() const;
  void goTo(const Note& note);
  /// Rewrites the selected note, or else adds one on the selection or on what is in sight. No text deletes
  /// it. Returns false, after onFailed, if it could not be saved.
  bool saveNote(const std::string& text);

private:
  class Session;

  ChartView& view_;
  std::function<void()> wake_;
  std::string searchText_;
  std::unique_ptr<Session> session_;
};

}  // namespace weft
