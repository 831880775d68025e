#pragma once
#include "views/scene/timeline/band_cache.h"
#include "views/scene/timeline/inspector.h"
#include "views/scene/timeline/motion.h"
#include "views/scene/timeline_browser.h"

namespace weft {

/// All that a TimelineBrowser holds of one run. The calls are those of the browser.
class TimelineBrowser::Session {
public:
  Session(TimelineBrowser& browser, const std::filesystem::path& runFile);

  void follow();
  void take(std::shared_ptr<const RunOutline> outline);
  bool update(double seconds);
  bool busy() const;

  void click(const Click& click);
  void setGrouping(Grouping grouping);
  void toggle(const RowKey& row);
  void togglePin(const RowKey& row);
  void search(const std::string& text);
  void findNext(bool backwards);
  std::string status() const;
  void goTo(const SpanPlace& place, bool intoSight);
  void goTo(const Note& note);
  void reveal(const Selection& selection);
  void select(const Selection& selection);
  void goToStep(int offset);
  bool saveNote(const std::string& text);
  /// Hands the picture to the view.
  void redraw();

  const std::filesystem::path file;
  TimelinePicture picture{.interactive = true};
  Motion motion;
  Inspector inspector;
  bool showsArrows = false;

private:
  /// What the arrows were read for.
  struct ArrowQuery {
    std::vector<int> ranks;
    TimeRange time;
    std::int64_t revision = 0;
    bool operator==(const ArrowQuery&) const = default;
  };

  RunWorker::Host hostIn(const TimelineBrowser& browser);
  void fail(const std::string& message) const;
  RowLayout layout() const { return {*picture.tree, picture.arrangement, view_.viewport()}; }
  /// Changes the selection without inspecting it.
  void publish(Selection selection);
  void bringIntoSight(const SpanRow& span);
  void scrollTo(int rank, TrackId track = {}, int depth = 0);
  void keepInSight(int rank, TrackId track, int depth);
  void zoomTo(TimeRange time);
  void readNotes();
  void updateArrows();

  TimelineBrowser& browser_;
  ChartView& view_;
  std::optional<Grouping> grouping_;
  Selection inspected_;
  SpanPattern pattern_;
  std::vector<int> searchedRanks_;
  std::optional<std::int64_t> matches_;
  std::optional<ArrowQuery> arrowQuery_;
  bool tooManyArrows_ = false, finding_ = false, arranged_ = false, follows_ = false, changed_ = false;
  double sinceOutline_ = 0;
  float height_ = 0;
  BandCache bands_;
  RunWorker outlines_, facts_, counter_, arrows_;
};

}  // namespace weft
