#include "views/qt/start_page.h"

#include <QAction>
#include <QBoxLayout>
#include <QListWidget>
#include <QPushButton>
#include <QShortcut>

#include "views/qt/widgets.h"

namespace weft {
namespace {

constexpr int kMostRecent = 10, kWidth = 560;

}  // namespace

StartPage::StartPage(const QList<QAction*>& actions)
    : heading_(plainLabel(tr("Recent"), "heading")), list_(named(new QListWidget, "recentFiles")) {
  setObjectName("startPage");
  setAttribute(Qt::WA_StyledBackground);
  QLabel* advice = plainLabel(
      tr("Open a job (.toml) to train it, a run (.weft) to see where its time went, or traces from PyTorch, "
         "Nsight Systems or Chrome. You can also drop files or a folder on this window."),
      "muted");
  advice->setWordWrap(true);
  auto* buttons = new QHBoxLayout;
  for (QAction* action : actions) {
    auto* button = new QPushButton(action->text().remove('&'));
    if (action == actions.front()) button->setProperty("role", "primary");
    connect(button, &QPushButton::clicked, action, &QAction::trigger);
    buttons->addWidget(button);
  }
  buttons->addStretch();
  list_->setTextElideMode(Qt::ElideLeft);
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->setCursor(Qt::PointingHandCursor);
  const auto choose = [this] {
    if (list_->currentRow() >= 0) emit chosen(stdPath(recent_.at(list_->currentRow())));
  };
  // Queued, since opening a file refills the list.
  connect(list_, &QListWidget::itemClicked, this, choose, Qt::QueuedConnection);
  new QShortcut(QKeySequence(Qt::Key_Return), list_, this, choose, Qt::WidgetShortcut);

  auto* card = new QWidget;
  card->setFixedWidth(kWidth);
  auto* column = new QVBoxLayout(card);
  column->setSpacing(12);
  column->addStretch(2);
  column->addWidget(plainLabel("Weft", "title"));
  column->addWidget(advice);
  column->addLayout(buttons);
  column->addSpacing(16);
  column->addWidget(heading_);
  column->addWidget(list_, 3);
  column->addStretch(2);
  (new QHBoxLayout(this))->addWidget(card, 0, Qt::AlignHCenter);
  setRecentFiles({});
}

void StartPage::setRecentFiles(const QStringList& files) {
  recent_ = files.mid(0, kMostRecent);
  list_->clear();
  list_->addItems(recent_);
  heading_->setVisible(!recent_.empty());
  list_->setVisible(!recent_.empty());
}

void StartPage::addRecentFile(const std::filesystem::path& file) {
  QStringList files = recent_;
  files.prepend(qtPath(absolute(file).lexically_normal()));
  files.removeDuplicates();
  setRecentFiles(files);
}

}  // namespace weft
