#include "views/qt/job_file_bar.h"

#include <QAction>
#include <QBoxLayout>
#include <QFileDialog>
#include <QMessageBox>
#include <QPushButton>

#include "views/qt/job_document.h"
#include "views/qt/job_panel.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {

QPushButton* button(const char* name, const QString& text, const QString& help) {
  auto* made = named(new QPushButton(text), name);
  made->setToolTip(help);
  made->setFocusPolicy(Qt::TabFocus);
  return made;
}

}  // namespace

JobFileBar::JobFileBar(JobDocument& document)
    : undoAction(named(document.undoStack().createUndoAction(this, tr("&Undo")), "undo")),
      redoAction(named(document.undoStack().createRedoAction(this, tr("&Redo")), "redo")),
      saveAction(named(new QAction(tr("&Save Job"), this), "saveJob")),
      saveAsAction(named(new QAction(tr("Save Job &As…"), this), "saveJobAs")),
      document_(document),
      name_(named(plainLabel({}, "heading"), "jobFileName")),
      conflict_(named(new QFrame, "diskConflict")) {
  undoAction->setShortcuts(QKeySequence::Undo);
  redoAction->setShortcuts({Qt::CTRL | Qt::SHIFT | Qt::Key_Z, Qt::CTRL | Qt::Key_Y});
  saveAction->setShortcut(QKeySequence::Save);
  saveAsAction->setShortcut(Qt::CTRL | Qt::SHIFT | Qt::Key_S);
  name_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);

  auto* row = new QHBoxLayout;
  row->setContentsMargins(10, 4, 6, 4);
  row->setSpacing(4);
  row->addWidget(name_, 1);
  for (const auto& [action, text] :
       {std::pair(undoAction, tr("Undo")), std::pair(redoAction, tr("Redo")),
        std::pair(saveAction, tr("Save")), std::pair(saveAsAction, tr("Save As…"))}) {
    QPushButton* made = buttonFor(action);
    made->setText(text);
    made->setToolTip(action->shortcut().toString(QKeySequence::NativeText));
    row->addWidget(made);
  }

  QLabel* notice = plainLabel(tr("Another program has changed this file."), "problem");
  notice->setWordWrap(true);
  QPushButton* load =
      button("loadFromDiskButton", tr("Load It"), tr("Take the file's text. Undo brings yours back."));
  QPushButton* keep = button("saveOverButton", tr("Save Mine"),
                             tr("Save this text, and keep the file's beside it as a .bak file"));
  auto* offer = new QHBoxLayout(conflict_);
  offer->setContentsMargins(10, 0, 6, 4);
  offer->setSpacing(4);
  offer->addWidget(notice, 1);
  offer->addWidget(load);
  offer->addWidget(keep);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  column->addLayout(row);
  column->addWidget(conflict_);

  connect(saveAction, &QAction::triggered, this, [this] { attempt([this] { return document_.save(); }); });
  connect(saveAsAction, &QAction::triggered, this, &JobFileBar::askForName);
  connect(load, &QPushButton::clicked, this, [this] {
    try {
      document_.reload();
    } catch (const std::exception& error) {
      emit problem(qtText(error.what()));
    }
  });
  connect(keep, &QPushButton::clicked, this, [this] {
    std::filesystem::path backup;
    attempt([&] {
      backup = document_.saveKeepingBackup();
      return true;
    });
    if (!backup.empty()) emit saved(tr("Saved. The other version is in %1").arg(qtPath(backup)));
  });
  connect(&document_, &JobDocument::changed, this, &JobFileBar::showDocument);
  connect(&document_, &JobDocument::fileChanged, this, &JobFileBar::showDocument);
  showDocument();
}

void JobFileBar::settleEdits(const std::function<void()>& then) {
  if (!document_.hasUnsavedEdits()) {
    then();
    return;
  }
  if (window()->findChild<QMessageBox*>("saveQuestion") != nullptr) return;
  auto* question =
      named(new QMessageBox(QMessageBox::Question, "Weft",
                            tr("Save the changes to %1?").arg(qtPath(document_.source().file.filename())),
                            QMessageBox::Cancel, window()),
            "saveQuestion");
  question->setTextFormat(Qt::PlainText);
  QPushButton* save = named(question->addButton(QMessageBox::Save), "saveEditsButton");
  QPushButton* discard =
      named(question->addButton(tr("Don't Save"), QMessageBox::DestructiveRole), "discardEditsButton");
  question->setDefaultButton(save);
  connect(question, &QDialog::finished, this, [this, question, save, discard, then] {
    question->setObjectName({});
    if (question->clickedButton() == discard ||
        (question->clickedButton() == save && attempt([this] { return document_.save(); })))
      then();
  });
  question->setAttribute(Qt::WA_DeleteOnClose);
  question->open();
}

bool JobFileBar::attempt(const std::function<bool()>& saving) {
  try {
    if (saving()) {
      emit saved(tr("Saved %1").arg(qtPath(document_.source().file)));
      return true;
    }
    emit needsAttention();
    emit saved(tr("Not saved: another program has changed the file."));
  } catch (const std::exception& error) {
    emit problem(qtText(error.what()));
  }
  return false;
}

void JobFileBar::askForName() {
  auto* dialog = named(
      new QFileDialog(window(), tr("Save the job as"), qtPath(document_.source().file), tr("Jobs (*.toml)")),
      "saveJobDialog");
  dialog->setAcceptMode(QFileDialog::AcceptSave);
  dialog->setDefaultSuffix("toml");
  connect(dialog, &QFileDialog::fileSelected, this,
          [this](const QString& file) { attempt([&] { return document_.saveAs(stdPath(file)); }); });
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->open();
}

void JobFileBar::showDocument() {
  const std::filesystem::path& file = document_.source().file;
  name_->setText(document_.isOpen() ? qtPath(file.filename()) + (document_.differsFromFile() ? " •" : "")
                                    : tr("No job is open"));
  name_->setToolTip("<qt>" + richText(file.string()));
  saveAction->setEnabled(document_.isOpen());
  saveAsAction->setEnabled(document_.isOpen());
  conflict_->setVisible(document_.conflicts());
}

}  // namespace weft
