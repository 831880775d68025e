#include "views/qt/dock_area.h"

#include <QAction>
#include <QApplication>
#include <QDockWidget>
#include <QLayout>
#include <QSettings>
#include <algorithm>

#include "views/qt/dock_title.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {

constexpr int kSideWidth = 280;
constexpr std::array kStateKeys{"docks/tabs", "docks/split"};

bool inFront(const QDockWidget& dock) { return dock.isVisible() && dock.geometry().right() >= 0; }

}  // namespace

DockArea::DockArea() {
  setWindowFlags(Qt::Widget);
  setDockNestingEnabled(true);
  setAnimated(false);
  setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
  setContextMenuPolicy(Qt::NoContextMenu);
}

void DockArea::add(const QString& id, const QString& title, QWidget* content, DockPlace place,
                   std::function<bool()> applies) {
  auto* dock = named(new QDockWidget(title, this), id + "Dock");
  content->setAttribute(Qt::WA_StyledBackground);
  dock->setWidget(content);
  dock->setTitleBarWidget(new DockTitle(dock));
  dock->installEventFilter(this);
  auto* action = named(new QAction(title, this), id + "Action");
  connect(action, &QAction::triggered, this, [this, id] { bringForward(id); });
  entries_.push_back({id, dock, place, std::move(applies), action});
}

bool DockArea::offers(const QString& id) const {
  const auto found = std::ranges::find(entries_, id, &Entry::id);
  return found != entries_.end() && found->applies();
}

QWidget* DockArea::contentOf(const QString& id) const {
  const auto found = std::ranges::find(entries_, id, &Entry::id);
  return found == entries_.end() ? nullptr : found->dock->widget();
}

void DockArea::bringForward(const QString& id, bool takesKeys) {
  const auto found = std::ranges::find(entries_, id, &Entry::id);
  if (found == entries_.end()) return;
  found->closed = false;
  found->dock->show();
  // A tab that has just been shown is not in its bar until the layout has run.
  layout()->activate();
  found->dock->raise();
  const auto hasKeys = [](const Entry& entry) {
    return inFront(*entry.dock) && entry.dock->isAncestorOf(QApplication::focusWidget());
  };
  if (takesKeys || std::ranges::none_of(entries_, hasKeys)) found->dock->widget()->setFocus();
}

const DockArea::Entry* DockArea::focused() const {
  const Entry* first = nullptr;
  for (const Entry& entry : entries_) {
    if (!inFront(*entry.dock)) continue;
    if (entry.dock->isAncestorOf(QApplication::focusWidget())) return &entry;
    if (first == nullptr && entry.place == DockPlace::Main) first = &entry;
  }
  if (first != nullptr) return first;
  const auto any = std::ranges::find_if(entries_, [](const Entry& entry) { return inFront(*entry.dock); });
  return any == entries_.end() ? nullptr : &*any;
}

void DockArea::stepThroughTabs(int by) {
  const Entry* from = focused();
  if (from == nullptr) return;
  const auto count = static_cast<int>(entries_.size());
  for (int step = 1; step < count; ++step) {
    const Entry& next = entries_[((from - entries_.data()) + count + step * by) % count];
    if (next.dock->isHidden() || next.place == DockPlace::Side) continue;
    bringForward(next.id);
    return;
  }
}

void DockArea::closeFocused() {
  if (const Entry* entry = focused()) entry->dock->close();
}

void DockArea::offerDocks() {
  constexpr int kDigits = 9;
  int number = 0;
  for (const Entry& entry : entries_) {
    const bool applies = entry.applies();
    entry.action->setVisible(applies);
    const bool numbered = applies && entry.place != DockPlace::Side && ++number <= kDigits;
    entry.action->setShortcut(numbered ? QKeySequence(QString("Alt+%1").arg(number)) : QKeySequence());
    // A floating dock is a window, which would otherwise appear before there is anything to show.
    const bool wanted = applies && !entry.closed && (isVisible() || !entry.dock->isFloating());
    if (wanted == entry.dock->isHidden()) entry.dock->setVisible(wanted);
  }
}

void DockArea::setSplit(bool split) {
  if (split == split_) return;
  states_.at(split_ ? 1 : 0) = needsSizes_ ? QByteArray() : saveState(version());
  split_ = split;
  restoreOrArrange();
}

void DockArea::reset() {
  for (Entry& entry : entries_) entry.closed = false;
  arrange();
}

void DockArea::saveSettings(QSettings& settings) const {
  std::array<QByteArray, 2> states = states_;
  if (!needsSizes_) states.at(split_ ? 1 : 0) = saveState(version());
  for (std::size_t i = 0; i < states.size(); ++i) settings.setValue(kStateKeys.at(i), states.at(i));
  QStringList closed;
  for (const Entry& entry : entries_)
    if (entry.closed) closed << entry.id;
  settings.setValue("docks/closed", closed);
}

void DockArea::restoreSettings(const QSettings& settings) {
  for (std::size_t i = 0; i < states_.size(); ++i)
    states_.at(i) = settings.value(kStateKeys.at(i)).toByteArray();
  const QStringList closed = settings.value("docks/closed").toStringList();
  for (Entry& entry : entries_) entry.closed = closed.contains(entry.id);
  restoreOrArrange();
}

bool DockArea::eventFilter(QObject* watched, QEvent* event) {
  if (event->type() == QEvent::Close && isVisible())
    for (Entry& entry : entries_)
      if (entry.dock == watched) entry.closed = true;
  return QMainWindow::eventFilter(watched, event);
}

void DockArea::showEvent(QShowEvent* /*event*/) {
  QMetaObject::invokeMethod(this, &DockArea::offerDocks, Qt::QueuedConnection);
  if (needsSizes_) QMetaObject::invokeMethod(this, &DockArea::fitSizes, Qt::QueuedConnection);
}

void DockArea::restoreOrArrange() {
  if (!restoreState(states_.at(split_ ? 1 : 0), version())) {
    arrange();
    return;
  }
  needsSizes_ = false;
  offerDocks();
}

void DockArea::arrange() {
  std::array<QDockWidget*, 3> firsts{};
  const auto firstOf = [&](DockPlace place) -> QDockWidget*& {
    return firsts.at(
        static_cast<std::size_t>(place == DockPlace::Upper && !split_ ? DockPlace::Main : place));
  };
  for (const Entry& entry : entries_) {
    entry.dock->setFloating(false);
    removeDockWidget(entry.dock);
    if (firstOf(entry.place) == nullptr) firstOf(entry.place) = entry.dock;
  }
  QDockWidget *side = firstOf(DockPlace::Side), *upper = firstOf(DockPlace::Upper),
              *large = firstOf(DockPlace::Main);
  addDockWidget(Qt::LeftDockWidgetArea, side);
  splitDockWidget(side, upper, Qt::Horizontal);
  if (upper != large) splitDockWidget(upper, large, Qt::Vertical);
  for (const Entry& entry : entries_)
    if (firstOf(entry.place) != entry.dock) tabifyDockWidget(firstOf(entry.place), entry.dock);
  offerDocks();
  layout()->activate();
  large->raise();
  needsSizes_ = true;
  if (isVisible()) fitSizes();
}

void DockArea::fitSizes() {
  if (!std::exchange(needsSizes_, false)) return;
  const auto frontOf = [this](DockPlace place) {
    const auto found = std::ranges::find_if(
        entries_, [place](const Entry& entry) { return entry.place == place && inFront(*entry.dock); });
    return found == entries_.end() ? nullptr : found->dock;
  };
  QDockWidget *side = frontOf(DockPlace::Side), *upper = frontOf(DockPlace::Upper),
              *large = frontOf(DockPlace::Main);
  if (side != nullptr && large != nullptr)
    resizeDocks({side, large}, {kSideWidth, width() - kSideWidth}, Qt::Horizontal);
  if (upper != nullptr && large != nullptr)
    resizeDocks({upper, large}, {height() * 41 / 100, height() * 59 / 100}, Qt::Vertical);
}

/// An arrangement that was saved with other docks is dropped.
int DockArea::version() const {
  QString ids;
  for (const Entry& entry : entries_) ids += entry.id + ' ';
  return qChecksum(ids.toUtf8());
}

}  // namespace weft
