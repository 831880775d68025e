#pragma once
#include <QTableView>
#include <cstdint>
#include <vector>

#include "storage/run/run_reader.h"

class QSortFilterProxyModel;

namespace weft {

/// A cell for the clipboard. A spreadsheet would run a text that looks like a formula.
QString fieldOf(QString text, bool isText);

struct TableColumn {
  /// How numbers are written. `Plain` keeps all their digits.
  enum class Unit : std::uint8_t { Plain, Count, Nanoseconds, BytesPerSecond, Share };

  QString title;
  Unit unit = Unit::Plain;
  QString meaning;
  bool operator==(const TableColumn&) const = default;
};

struct Table {
  std::vector<TableColumn> columns;
  std::vector<std::vector<SqlValue>> rows;  ///< Values past the last column are kept, but not shown.
  bool operator==(const Table&) const = default;
};

class TableModel;

/// Rows that sort by their values at a click on a heading, filter by their text, and copy with all digits.
class TableWidget : public QTableView {
  Q_OBJECT
public:
  TableWidget();

  /// With the same columns as before, it keeps the order, the widths and the place.
  void setTable(Table table);
  const Table& table() const;
  /// Shown while there are no rows.
  void setEmptyText(const QString& text);
  void setFilter(const QString& text);
  /// The values of the row that is shown at `index`.
  const std::vector<SqlValue>& rowAt(const QModelIndex& index) const;
  /// Copies the selected rows, or else all that are shown, as tab-separated text under their headings.
  void copy() const;

protected:
  void keyPressEvent(QKeyEvent* event) override;
  void contextMenuEvent(QContextMenuEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

private:
  void fitColumns();

  TableModel* model_;
  QSortFilterProxyModel* shown_;
  QString emptyText_;
  bool fitted_ = false;
};

}  // namespace weft
