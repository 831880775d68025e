#include "views/qt/table_widget.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QMenu>
#include <QPainter>
#include <QScrollBar>
#include <QSortFilterProxyModel>
#include <algorithm>
#include <array>

#include "views/qt/widgets.h"
#include "views/scene/figures.h"

namespace weft {
namespace {

using Unit = TableColumn::Unit;

constexpr std::size_t kLongestShown = 2000;

std::optional<double> numberIn(const SqlValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

/// With all its digits, and at most `longest` bytes of a text or a blob.
QString exactText(const SqlValue& value, std::size_t longest = std::string::npos) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return QString::number(*integer);
  if (const auto* real = std::get_if<double>(&value))
    return QString::number(*real, 'g', QLocale::FloatingPointShortest);
  if (const auto* text = std::get_if<std::string>(&value))
    return qtText(std::string_view(*text).substr(0, longest));
  if (const auto* blob = std::get_if<SqlBlob>(&value))
    return QByteArray::fromStdString(blob->bytes.substr(0, longest)).toHex();
  return "NULL";
}

QString shownText(const SqlValue& value, Unit unit) {
  const std::optional<double> number = numberIn(value);
  if (unit == Unit::Plain || std::holds_alternative<std::string>(value))
    return exactText(value, kLongestShown).replace('\n', ' ');
  if (!number) return kNoFigure;
  switch (unit) {
    case Unit::Nanoseconds: return qtText(durationText(*number));
    case Unit::BytesPerSecond: return qtText(bytesText(*number) + "/s");
    case Unit::Share: return qtText(percentText(*number));
    default: return exactText(value);
  }
}

QString unitText(Unit unit) {
  constexpr std::array kUnits{"", "", " (ns)", " (bytes/s)", " (of 1)"};
  return kUnits.at(static_cast<std::size_t>(unit));
}

/// As SQLite orders them: NULL, numbers, texts, blobs.
bool precedes(const SqlValue& left, const SqlValue& right) {
  if (left.index() != right.index()) {
    const std::optional<double> first = numberIn(left), second = numberIn(right);
    return first && second ? *first < *second : left.index() < right.index();
  }
  if (const auto* integer = std::get_if<std::int64_t>(&left)) return *integer < std::get<std::int64_t>(right);
  if (const auto* real = std::get_if<double>(&left)) return *real < std::get<double>(right);
  if (const auto* text = std::get_if<std::string>(&left)) return *text < std::get<std::string>(right);
  const auto* blob = std::get_if<SqlBlob>(&left);
  return blob != nullptr && blob->bytes < std::get<SqlBlob>(right).bytes;
}

}  // namespace

QString fieldOf(QString text, bool isText) {
  text.replace('\t', ' ').replace('\n', ' ');
  if (isText && !text.isEmpty() && QStringLiteral("=+-@\"").contains(text.front())) text.prepend('\'');
  return text;
}

class TableModel final : public QAbstractTableModel {
public:
  using QAbstractTableModel::QAbstractTableModel;

  const Table& table() const { return table_; }
  const SqlValue& valueAt(const QModelIndex& index) const {
    return table_.rows.at(index.row()).at(index.column());
  }
  void setTable(Table table) {
    beginResetModel();
    table_ = std::move(table);
    endResetModel();
  }

  int rowCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>(table_.rows.size());
  }
  int columnCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>(table_.columns.size());
  }

  QVariant data(const QModelIndex& index, int role) const override {
    if (!index.isValid()) return {};
    const TableColumn& column = table_.columns.at(index.column());
    switch (role) {
      case Qt::DisplayRole: return shownText(valueAt(index), column.unit);
      case Qt::TextAlignmentRole: return alignmentOf(index.column());
      case Qt::ToolTipRole:
        return QString("<qt>%1: %2")
            .arg((column.title + unitText(column.unit)).toHtmlEscaped(),
                 exactText(valueAt(index), kLongestShown).toHtmlEscaped());
      default: return {};
    }
  }

  QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
    if (orientation != Qt::Horizontal || section < 0 || section >= columnCount({})) return {};
    switch (role) {
      case Qt::DisplayRole: return table_.columns[section].title;
      case Qt::ToolTipRole: return table_.columns[section].meaning;
      case Qt::TextAlignmentRole: return alignmentOf(section);
      case Qt::InitialSortOrderRole: return isText(section) ? Qt::AscendingOrder : Qt::DescendingOrder;
      default: return {};
    }
  }

private:
  bool isText(int column) const {
    return !table_.rows.empty() && std::holds_alternative<std::string>(table_.rows.front().at(column));
  }
  int alignmentOf(int column) const {
    return (Qt::AlignVCenter | (isText(column) ? Qt::AlignLeft : Qt::AlignRight)).toInt();
  }

  Table table_;
};

namespace {

class ShownRows final : public QSortFilterProxyModel {
public:
  explicit ShownRows(TableModel* model) : QSortFilterProxyModel(model), model_(*model) {
    setSourceModel(model);
    setFilterKeyColumn(-1);
    setFilterCaseSensitivity(Qt::CaseInsensitive);
  }

  bool lessThan(const QModelIndex& left, const QModelIndex& right) const override {
    return precedes(model_.valueAt(left), model_.valueAt(right));
  }

private:
  const TableModel& model_;
};

}  // namespace

TableWidget::TableWidget() : model_(new TableModel(this)), shown_(new ShownRows(model_)) {
  setModel(shown_);
  setSelectionBehavior(SelectRows);
  setAlternatingRowColors(true);
  setShowGrid(false);
  setWordWrap(false);
  setTabKeyNavigation(false);
  setHorizontalScrollMode(ScrollPerPixel);
  verticalHeader()->hide();
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 8);
  horizontalHeader()->setHighlightSections(false);
  horizontalHeader()->setResizeContentsPrecision(100);
  horizontalHeader()->setSortIndicator(-1, Qt::DescendingOrder);
  setSortingEnabled(true);
}

void TableWidget::setTable(Table table) {
  if (table == model_->table()) return;
  const bool alike = table.columns == model_->table().columns;
  const int scroll = verticalScrollBar()->value();
  std::vector<SqlValue> chosen;
  for (const QModelIndex& index : selectionModel()->selectedRows()) chosen.push_back(rowAt(index).front());
  const QByteArray header = horizontalHeader()->saveState();
  if (!alike) sortByColumn(-1, Qt::DescendingOrder);
  model_->setTable(std::move(table));
  if (!alike || !fitted_) {
    fitColumns();
    return;
  }
  horizontalHeader()->restoreState(header);
  // A row is known by its first value, if that tells it from the others.
  if (chosen.size() == 1) {
    const auto isChosen = [&](const std::vector<SqlValue>& row) { return row.front() == chosen.front(); };
    const auto& rows = model_->table().rows;
    if (std::ranges::count_if(rows, isChosen) == 1)
      setCurrentIndex(shown_->mapFromSource(
          model_->index(static_cast<int>(std::ranges::find_if(rows, isChosen) - rows.begin()), 0)));
  }
  doItemsLayout();
  verticalScrollBar()->setValue(scroll);
}

const Table& TableWidget::table() const { return model_->table(); }

void TableWidget::setEmptyText(const QString& text) {
  emptyText_ = text;
  viewport()->update();
}

void TableWidget::setFilter(const QString& text) { shown_->setFilterFixedString(text); }

const std::vector<SqlValue>& TableWidget::rowAt(const QModelIndex& index) const {
  return table().rows.at(shown_->mapToSource(index).row());
}

void TableWidget::copy() const {
  QStringList fields;
  for (const TableColumn& column : table().columns)
    fields << fieldOf(column.title + unitText(column.unit), true);
  QString text = fields.join('\t') + '\n';
  const bool all = !selectionModel()->hasSelection();
  for (int row = 0; row < shown_->rowCount(); ++row) {
    if (!all && !selectionModel()->isRowSelected(row)) continue;
    const std::vector<SqlValue>& values = rowAt(shown_->index(row, 0));
    for (qsizetype column = 0; column < fields.size(); ++column)
      fields[column] =
          fieldOf(exactText(values[column]), std::holds_alternative<std::string>(values[column]));
    text += fields.join('\t') + '\n';
  }
  QGuiApplication::clipboard()->setText(text);
}

void TableWidget::keyPressEvent(QKeyEvent* event) {
  if (event->matches(QKeySequence::Copy)) {
    copy();
  } else if ((event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) && currentIndex().isValid()) {
    emit doubleClicked(currentIndex());
  } else {
    if (event->key() == Qt::Key_Escape) clearSelection();
    QTableView::keyPressEvent(event);
  }
}

void TableWidget::contextMenuEvent(QContextMenuEvent* event) {
  auto* menu = new QMenu(this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  if (const QModelIndex index = indexAt(event->pos()); index.isValid())
    menu->addAction(tr("Copy &Value"), this, [text = exactText(rowAt(index).at(index.column()))] {
      QGuiApplication::clipboard()->setText(text);
    });
  menu->addAction(tr("Copy &Rows"), this, &TableWidget::copy);
  menu->addAction(tr("Copy &All"), this, [this] {
    clearSelection();
    copy();
  });
  menu->popup(event->globalPos());
}

void TableWidget::paintEvent(QPaintEvent* event) {
  QTableView::paintEvent(event);
  if (shown_->rowCount() > 0) return;
  QPainter painter(viewport());
  painter.setPen(palette().placeholderText().color());
  painter.drawText(viewport()->rect().adjusted(40, 0, -40, 0), Qt::AlignCenter | Qt::TextWordWrap,
                   table().rows.empty() ? emptyText_ : tr("No row holds that text. Shorten the filter."));
}

/// The widest column gives way, so that long kernel names do not push the figures out of sight.
void TableWidget::fitColumns() {
  constexpr int kPadding = 12, kNarrowest = 220;
  fitted_ = !table().rows.empty();
  resizeColumnsToContents();
  const int count = shown_->columnCount();
  int widest = 0;
  for (int column = 0; column < count; ++column) {
    setColumnWidth(column, std::min(columnWidth(column) + kPadding, std::max(width() * 2 / 3, kNarrowest)));
    if (columnWidth(column) > columnWidth(widest)) widest = column;
  }
  const int excess = horizontalHeader()->length() + kPadding - width();
  if (count > 0 && excess > 0 && columnWidth(widest) > kNarrowest)
    setColumnWidth(widest, std::max(columnWidth(widest) - excess, kNarrowest));
}

}  // namespace weft
