#include "views/qt/timeline_view.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QInputDialog>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QSplitter>
#include <QStandardItemModel>

#include "views/qt/timeline_details_pane.h"
#include "views/qt/widgets.h"
#include "views/scene/text.h"
#include "views/scene/timeline_browser.h"

namespace weft {
namespace {

constexpr std::chrono::milliseconds kFrame(15);
constexpr int kHeightForDetailsBelow = 520;

char letterOf(const QKeyEvent& event) {
  if (event.modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier)) return 0;
  switch (event.key()) {
    case Qt::Key_Plus:
    case Qt::Key_Equal: return 'w';
    case Qt::Key_Minus: return 's';
    case Qt::Key_Left: return 'a';
    case Qt::Key_Right: return 'd';
    default: return event.key() < 128 ? QChar(event.key()).toLower().toLatin1() : '\0';
  }
}

}  // namespace

TimelineView::TimelineView(RunContext& context)
    : RunView(context),
      chart_(makeChart("timeline")),
      details_(named(new TimelineDetailsPane, "timelineDetails")),
      splitter_(new QSplitter(Qt::Vertical)),
      browser_(std::make_unique<TimelineBrowser>(chart_->view(), [this] {
        QMetaObject::invokeMethod(this, &TimelineView::wake, Qt::QueuedConnection);
      })) {
  addControls();
  splitter_->addWidget(chart_);
  splitter_->addWidget(details_);
  splitter_->setStretchFactor(0, 1);
  splitter_->setChildrenCollapsible(false);
  splitter_->setSizes({1000, 230});
  column().addWidget(splitter_, 1);
  details_->hide();
  details_->onChosen = [this](const SpanPlace& place) { browser().goTo(place); };
  details_->onClosed = [this] { browser().clearSelection(); };

  browser_->onSelected = [this](const Selection& selection) { this->context().select(selection); };
  browser_->onFailed = [this](const std::string& message) { emit this->context().failed(qtText(message)); };
  chart_->installEventFilter(this);
  timer_.setSingleShot(true);
  timer_.setTimerType(Qt::PreciseTimer);
  connect(&timer_, &QTimer::timeout, this, &TimelineView::tick);
  connect(chart_, &ChartWidget::moved, this, &TimelineView::wake);
  connect(chart_, &ChartWidget::resized, this, &TimelineView::wake);
}

TimelineView::~TimelineView() {
  chart_->removeEventFilter(this);
  chart_->disconnect(this);
}

TimelineBrowser& TimelineView::browser() {
  wake();
  return *browser_;
}

bool TimelineView::settled() const {
  return !busy() && !timer_.isActive() && !browser_->busy() && browser_->tree() != nullptr;
}

QPushButton* TimelineView::addButton(const QString& name, const QString& text, const QString& tip) {
  QPushButton* button = named(new QPushButton(text), name);
  button->setToolTip(tip);
  button->setFocusPolicy(Qt::TabFocus);
  addControl(button);
  return button;
}

void TimelineView::addControls() {
  grouping_ =
      addChoice("timelineGrouping", {}, {tr("No groups"), tr("By node"), tr("By stage"), tr("By replica")});
  grouping_->setAccessibleName(tr("Grouping of ranks"));
  connect(grouping_, &QComboBox::activated, this, [this](int index) {
    browser().setGrouping(static_cast<Grouping>(index));
    chart_->setFocus();
  });
  critical_ = addButton("timelineCritical", tr("Critical path"),
                        tr("The chain of work that sets each step's time (C)"));
  arrows_ = addButton("timelineArrows", tr("Arrows"), tr("All sends, collectives and launches in sight (L)"));
  follow_ = addButton("followButton", tr("Follow latest"), tr("Keep the timeline on the latest steps (F)"));
  for (QPushButton* button : {critical_, arrows_, follow_}) button->setCheckable(true);
  follow_->setChecked(true);
  connect(critical_, &QPushButton::clicked, this, [this](bool on) { browser().showCriticalPath(on); });
  connect(arrows_, &QPushButton::clicked, this, [this](bool on) { browser().showArrows(on); });
  connect(follow_, &QPushButton::clicked, this, [this](bool follow) {
    if (follow)
      browser().press('f');
    else
      chart_->showRange(chart_->view().window());
  });
  notes_ = named(new QMenu(this), "timelineNotesMenu");
  QPushButton* notes =
      addButton("timelineNotes", tr("Notes ▾"), tr("Add a note to the selection (N), or go to one"));
  notes->setMenu(notes_);
  connect(notes_, &QMenu::aboutToShow, this, &TimelineView::fillNotesMenu);

  search_ = named(new QLineEdit, "timelineSearch");
  search_->setPlaceholderText(tr("Search: gemm, or forward > 5ms"));
  search_->setToolTip(tr(
      "Part of a name, a least duration, or both (/). Enter goes to the next, Shift+Enter to the previous."));
  search_->setAccessibleName(tr("Search"));
  search_->setClearButtonEnabled(true);
  search_->setMaximumWidth(280);
  search_->installEventFilter(this);
  addControl(search_, {}, 2);
  connect(search_, &QLineEdit::textChanged, this,
          [this](const QString& text) { browser().search(text.toStdString()); });
  for (const bool backwards : {true, false}) {
    QPushButton* button = backwards ? addButton("timelinePrevious", "‹", tr("Previous match (Shift+F3)"))
                                    : addButton("timelineNext", "›", tr("Next match (F3)"));
    button->setMaximumWidth(36);
    connect(button, &QPushButton::clicked, this, [this, backwards] { browser().findNext(backwards); });
  }
  status_ = named(plainLabel({}, "muted"), "timelineStatus");
  status_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  addControl(status_, {}, 1);
}

void TimelineView::fillNotesMenu() {
  notes_->clear();
  const std::optional<Note> selected = browser_->selectedNote();
  QAction* write =
      notes_->addAction(selected ? tr("Edit Note…\tN") : tr("Add Note…\tN"), this,
                        [this, selected] { askForNote(selected ? qtText(selected->text) : ""); });
  write->setEnabled(browser_->tree() != nullptr);
  if (selected) notes_->addAction(tr("Delete Note\tDel"), this, [this] { browser().saveNote({}); });
  notes_->addSeparator();
  for (const Note& note : browser_->notes())
    notes_->addAction(qtText(elided(note.text, 400)).replace('&', "&&"), this,
                      [this, note] { browser().goTo(note); });
}

void TimelineView::askForNote(const QString& draft) {
  if (browser_->tree() == nullptr) return;
  // What is in sight must not move on while the note is typed.
  if (chart_->view().following()) chart_->showRange(chart_->view().window());
  auto* dialog = named(new QInputDialog(this), "timelineNoteDialog");
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle(tr("Note"));
  dialog->setLabelText(tr("A note on the selection, or else on what is in sight:"));
  dialog->setTextValue(draft);
  connect(dialog, &QInputDialog::textValueSelected, this,
          [this, file = context().file()](const QString& text) {
            if (file != context().file() || browser_->tree() == nullptr) {
              emit context().failed(tr("Another run is on show, so this note was not saved: %1").arg(text));
              return;
            }
            // What could not be saved is offered again, so that it is not lost.
            if (!browser().saveNote(text.trimmed().toStdString())) askForNote(text);
          });
  dialog->open();
}

void TimelineView::refresh(const RunChanges& changes) {
  if (changes.outline) browser_->show(context().file(), context().outline());
  tick();
}

void TimelineView::clear() {
  browser_->close();
  search_->clear();
  showState();
}

void TimelineView::showPick(const Pick& pick) {
  browser().reveal(pick.selection);
  if (const auto* name = std::any_cast<std::string>(&pick.item)) {
    search_->setText(qtText(*name));
    if (!pick.selection.time) browser().findNext(false);
  }
}

void TimelineView::wake() {
  if (!timer_.isActive()) timer_.start(0);
}

void TimelineView::tick() {
  const double seconds = moving_ ? static_cast<double>(sinceTick_.nsecsElapsed()) / 1e9
                                 : std::chrono::duration<double>(kFrame).count();
  sinceTick_.start();
  moving_ = browser_->update(seconds);
  if (moving_) timer_.start(kFrame);
  showState();
}

void TimelineView::showState() {
  const ChartView& view = chart_->view();
  const RankTree* tree = browser_->tree();
  critical_->setChecked(browser_->showsCriticalPath());
  arrows_->setChecked(browser_->showsArrows());
  follow_->setChecked(view.following());
  status_->setText(qtText(browser_->status()));
  details_->setDetails(browser_->details());
  chart_->repaintIfChanged();
  if (tree == nullptr) return;
  const auto* choices = qobject_cast<QStandardItemModel*>(grouping_->model());
  for (int index = 0; index < grouping_->count(); ++index)
    choices->item(index)->setEnabled(tree->offers(static_cast<Grouping>(index)));
  grouping_->setCurrentIndex(static_cast<int>(tree->grouping()));
  if (!moving_)
    context().setShownSteps(view.following() ? std::nullopt : tree->outline().stepsIn(view.window()));
}

bool TimelineView::eventFilter(QObject* watched, QEvent* event) {
  if (watched == chart_ && event->type() == QEvent::FocusOut)
    for (const char key : {'w', 'a', 's', 'd'}) browser_->release(key);
  if (event->type() != QEvent::KeyPress && event->type() != QEvent::KeyRelease) return false;
  const auto& key = *static_cast<QKeyEvent*>(event);
  const bool pressed = event->type() == QEvent::KeyPress;
  if (watched == search_) {
    if (!pressed || key.key() != Qt::Key_Escape) return false;
    search_->clear();
    chart_->setFocus();
    return true;
  }
  if (pressed) return browser().press(letterOf(key));
  // A modifier that went down meanwhile must not leave the key held.
  if (!key.isAutoRepeat()) browser().release(letterOf(QKeyEvent(key.type(), key.key(), Qt::NoModifier)));
  return false;
}

void TimelineView::keyPressEvent(QKeyEvent* event) {
  const int key = event->key();
  const std::optional<Note> note = browser_->selectedNote();
  if (key == Qt::Key_Slash || event->matches(QKeySequence::Find)) {
    search_->setFocus();
    search_->selectAll();
  } else if (key == Qt::Key_F3 ||
             ((key == Qt::Key_Return || key == Qt::Key_Enter) && !details_->isAncestorOf(focusWidget()))) {
    browser().findNext(event->modifiers().testFlag(Qt::ShiftModifier));
  } else if (letterOf(*event) == 'n') {
    askForNote(note ? qtText(note->text) : "");
  } else if (key == Qt::Key_Delete && note) {
    browser().saveNote({});
  } else {
    RunView::keyPressEvent(event);
  }
}

void TimelineView::resizeEvent(QResizeEvent* /*event*/) {
  const bool below = height() >= kHeightForDetailsBelow;
  details_->setOrientation(below ? Qt::Horizontal : Qt::Vertical);
  if (below == (splitter_->orientation() == Qt::Vertical)) return;
  splitter_->setOrientation(below ? Qt::Vertical : Qt::Horizontal);
  splitter_->setSizes({below ? height() - 230 : width() - 380, below ? 230 : 380});
}

}  // namespace weft
