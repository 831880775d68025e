#include "views/qt/timeline_details_pane.h"

#include <QAction>
#include <QBoxLayout>
#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QToolButton>
#include <QTreeWidget>

#include "views/qt/table_widget.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {

class LineItem final : public QTreeWidgetItem {
public:
  LineItem(QTreeWidget* tree, const QStringList& cells, const TimelineDetails::Line& shown)
      : QTreeWidgetItem(tree, cells), target(shown.target), figures_(shown.figures) {}

  bool operator<(const QTreeWidgetItem& other) const override {
    const int figure = treeWidget()->sortColumn() - 1;
    if (figure < 0 || figure >= std::ssize(figures_)) return QTreeWidgetItem::operator<(other);
    return figures_[figure] < static_cast<const LineItem&>(other).figures_.at(figure);
  }

  const std::optional<SpanPlace> target;

private:
  std::vector<double> figures_;
};

void copySelectedLines(const QTreeWidget& tree) {
  QStringList lines;
  for (int row = 0; row < tree.topLevelItemCount(); ++row) {
    const QTreeWidgetItem* item = tree.topLevelItem(row);
    if (!item->isSelected()) continue;
    QStringList cells;
    for (int column = 0; column < tree.columnCount(); ++column) {
      bool isNumber = false;
      item->text(column).toDouble(&isNumber);
      cells << fieldOf(item->text(column), !isNumber);
    }
    lines << cells.join('\t');
  }
  QGuiApplication::clipboard()->setText(lines.join('\n'));
}

}  // namespace

TimelineDetailsPane::TimelineDetailsPane()
    : heading_(named(plainLabel({}, "heading"), "timelineHeading")), row_(new QHBoxLayout) {
  heading_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  heading_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  auto* close = named(new QToolButton, "timelineClose");
  close->setText("×");
  close->setAutoRaise(true);
  close->setToolTip(tr("Clear the selection (Esc)"));
  connect(close, &QToolButton::clicked, this, [this] { onClosed(); });
  auto* top = new QHBoxLayout;
  top->setContentsMargins(10, 2, 4, 0);
  top->addWidget(heading_, 1);
  top->addWidget(close);
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(2);
  column->addLayout(top);
  column->addLayout(row_, 1);

  for (std::size_t index = 0; index < trees_.size(); ++index) {
    QTreeWidget* tree = trees_[index] =
        named(new QTreeWidget, index == 0 ? "timelineFacts" : "timelineLinks");
    tree->setRootIsDecorated(false);
    tree->setUniformRowHeights(true);
    tree->setFrameShape(QFrame::NoFrame);
    tree->setSelectionMode(QAbstractItemView::ExtendedSelection);
    tree->setContextMenuPolicy(Qt::ActionsContextMenu);
    tree->setMinimumSize(120, 40);
    QAction* copy =
        tree->addAction(tr("Copy"), QKeySequence::Copy, tree, [tree] { copySelectedLines(*tree); });
    copy->setShortcutContext(Qt::WidgetShortcut);
    connect(tree, &QTreeWidget::itemActivated, this, [this](QTreeWidgetItem* item) {
      if (const std::optional<SpanPlace> target = static_cast<LineItem*>(item)->target) onChosen(*target);
    });
    row_->addWidget(tree, 1);
  }
}

void TimelineDetailsPane::setOrientation(Qt::Orientation orientation) {
  row_->setDirection(orientation == Qt::Horizontal ? QBoxLayout::LeftToRight : QBoxLayout::TopToBottom);
}

void TimelineDetailsPane::setDetails(std::shared_ptr<const TimelineDetails> details) {
  if (details == details_) return;
  details_ = std::move(details);
  heading_->setText(qtText(details_->heading));
  heading_->setToolTip("<p>" + richText(details_->heading) + "</p>");
  for (std::size_t index = 0; index < trees_.size(); ++index) {
    const bool filled = index < details_->tables.size() && !details_->tables[index].lines.empty();
    trees_[index]->setSortingEnabled(false);
    trees_[index]->clear();
    trees_[index]->setVisible(filled || index == 0);
    trees_[index]->setHeaderHidden(!filled);
    if (filled) fill(*trees_[index], details_->tables[index]);
  }
  setVisible(!details_->heading.empty());
}

void TimelineDetailsPane::fill(QTreeWidget& tree, const TimelineDetails::Table& table) {
  constexpr int kWidestName = 420, kNumberColumns = 5;
  const auto texts = [](const std::vector<std::string>& cells) {
    QStringList list;
    for (const std::string& cell : cells) list << qtText(cell);
    return list;
  };
  const auto columns = static_cast<int>(table.columns.size());
  const bool figures = columns > 2;
  tree.setColumnCount(columns);
  tree.setHeaderLabels(texts(table.columns));
  const auto align = [&](QTreeWidgetItem& item) {
    for (int column = 1; column < columns; ++column)
      item.setTextAlignment(
          column, (figures && column <= kNumberColumns ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
  };
  align(*tree.headerItem());
  for (const TimelineDetails::Line& line : table.lines) {
    auto* item = new LineItem(&tree, texts(line.cells), line);
    const int wordy = figures ? 0 : 1;
    align(*item);
    const QString advice = figures ? tr("Double-click to go to the longest") : tr("Double-click to go there");
    item->setToolTip(wordy, "<p>" + richText(line.cells.at(static_cast<std::size_t>(wordy))) + "</p>" +
                                (line.target ? advice : ""));
    if (line.target && !figures) item->setForeground(wordy, palette().link());
  }
  if (figures) tree.header()->setSortIndicator(1, Qt::DescendingOrder);
  tree.setSortingEnabled(figures);
  for (int column = 0; column + 1 < columns; ++column) tree.resizeColumnToContents(column);
  const bool narrow = row_->direction() == QBoxLayout::TopToBottom;
  tree.setColumnWidth(0, std::min(tree.columnWidth(0) + 12, narrow ? kWidestName / 3 : kWidestName));
}

}  // namespace weft
