#include "views/scene/timeline_browser.h"

#include "views/scene/timeline/session.h"

namespace weft {
namespace {

std::optional<Move> heldMoveOf(char key) {
  switch (key) {
    case 'w': return Move::ZoomIn;
    case 's': return Move::ZoomOut;
    case 'a': return Move::Left;
    case 'd': return Move::Right;
    default: return std::nullopt;
  }
}

}  // namespace

TimelineBrowser::TimelineBrowser(ChartView& view, std::function<void()> wake)
    : view_(view), wake_(std::move(wake)) {
  view_.onClicked = [this](const Click& click) {
    if (tree() != nullptr) session_->click(click);
    if (wake_) wake_();
  };
  view_.onWheelZoom = [this](double factor, double pivot) {
    if (tree() != nullptr) session_->motion.zoom(factor, pivot);
    if (wake_) wake_();
  };
}

TimelineBrowser::~TimelineBrowser() {
  view_.onClicked = nullptr;
  view_.onWheelZoom = nullptr;
}

void TimelineBrowser::open(const std::filesystem::path& file) {
  close();
  session_ = std::make_unique<Session>(*this, file);
  view_.setSelection({});
  view_.setChart(emptyChart("Opening the run…", ""));
  session_->follow();
}

void TimelineBrowser::show(const std::filesystem::path& file, std::shared_ptr<const RunOutline> outline) {
  if (session_ && session_->file != file) close();
  if (!session_) session_ = std::make_unique<Session>(*this, file);
  session_->take(std::move(outline));
}

void TimelineBrowser::close() {
  session_.reset();
  searchText_.clear();
  view_.setRowZoom(1);
}

bool TimelineBrowser::update(double seconds) { return session_ && session_->update(seconds); }

bool TimelineBrowser::busy() const { return session_ && session_->busy(); }

const RankTree* TimelineBrowser::tree() const { return session_ ? session_->picture.tree.get() : nullptr; }

bool TimelineBrowser::press(char key) {
  if (tree() == nullptr) return false;
  if (const std::optional<Move> move = heldMoveOf(key)) {
    const Box plot = view_.scene().plot;
    const std::optional<Point> pointer = view_.pointer();
    session_->motion.press(*move,
                           pointer && plot.contains(*pointer) ? (pointer->x - plot.x) / plot.width : 0.5);
    return true;
  }
  switch (key) {
    case 'z': reveal(Selection(view_.viewport().selection)); break;
    case 'c': showCriticalPath(!showsCriticalPath()); break;
    case 'l': showArrows(!showsArrows()); break;
    case '[': session_->goToStep(-1); break;
    case ']': session_->goToStep(1); break;
    case 'e': view_.move(Move::TallerRows); break;
    case 'q': view_.move(Move::ShorterRows); break;
    case 'f':
      session_->motion.stop();
      view_.move(Move::FollowLatest);
      break;
    default: return false;
  }
  return true;
}

void TimelineBrowser::release(char key) {
  if (const std::optional<Move> move = heldMoveOf(key); move && session_) session_->motion.release(*move);
}

void TimelineBrowser::setGrouping(Grouping grouping) {
  if (tree() != nullptr) session_->setGrouping(grouping);
}

void TimelineBrowser::toggle(const RowKey& row) {
  if (tree() != nullptr) session_->toggle(row);
}

void TimelineBrowser::togglePin(const RowKey& row) {
  if (tree() != nullptr) session_->togglePin(row);
}

bool TimelineBrowser::showsCriticalPath() const {
  return session_ && session_->picture.arrangement.criticalPath;
}

void TimelineBrowser::showCriticalPath(bool shown) {
  if (tree() == nullptr) return;
  session_->picture.arrangement.criticalPath = shown;
  session_->redraw();
}

bool TimelineBrowser::showsArrows() const { return session_ && session_->showsArrows; }

void TimelineBrowser::showArrows(bool shown) {
  if (session_) session_->showsArrows = shown;
}

void TimelineBrowser::search(const std::string& text) {
  searchText_ = text;
  if (session_) session_->search(text);
}

void TimelineBrowser::findNext(bool backwards) {
  if (tree() != nullptr) session_->findNext(backwards);
}

std::string TimelineBrowser::status() const { return session_ ? session_->status() : ""; }

void TimelineBrowser::goTo(const SpanPlace& place) {
  if (tree() != nullptr) session_->goTo(place, true);
}

void TimelineBrowser::reveal(const Selection& selection) {
  if (tree() != nullptr) session_->reveal(selection);
}

void TimelineBrowser::clearSelection() {
  if (session_) session_->select({});
}

std::shared_ptr<const TimelineDetails> TimelineBrowser::details() const {
  return session_ ? session_->inspector.details() : std::make_shared<const TimelineDetails>();
}

std::vector<Note> TimelineBrowser::notes() const {
  return session_ ? session_->picture.notes : std::vector<Note>();
}

std::optional<Note> TimelineBrowser::selectedNote() const {
  return session_ ? session_->inspector.note() : std::nullopt;
}

void TimelineBrowser::goTo(const Note& note) {
  if (tree() != nullptr) session_->goTo(note);
}

bool TimelineBrowser::saveNote(const std::string& text) {
  return tree() != nullptr && session_->saveNote(text);
}

}  // namespace weft
