#pragma once
#include "views/qt/run_view.h"
#include "views/qt/table_widget.h"

class QLabel;

namespace weft {

/// A table under a filter, with a line that says what it covers.
class TableView : public RunView {
  Q_OBJECT
protected:
  /// The table is named `name`, and its filter NAME + "Filter".
  TableView(RunContext& context, const QString& name);

  /// Adds the filter and the line after any controls of the subclass.
  void finishControls();
  /// Shows the result of `sql` under `columns`, once it has come.
  void showQuery(std::vector<TableColumn> columns, std::string sql, const QString& scope);
  void showTable(Table table, const QString& scope);
  void clear() override;
  /// What a row stands for. A double click reveals it.
  virtual Pick pickOf(const std::vector<SqlValue>& row) const = 0;
  TableWidget& table() const { return *table_; }

private:
  TableWidget* table_;
  QLabel* scope_;
};

/// All device work by name, on the selected ranks.
class KernelsView : public TableView {
public:
  explicit KernelsView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  Pick pickOf(const std::vector<SqlValue>& row) const override;
};

/// Collectives of the selected steps and ranks, summed in one of several ways, or one by one.
class CollectivesView : public TableView {
public:
  explicit CollectivesView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  Pick pickOf(const std::vector<SqlValue>& row) const override;
  void fetch();

  QComboBox* grouping_;
};

/// Each rank's time over the whole run.
class RanksView : public TableView {
public:
  explicit RanksView(RunContext& context);

private:
  void refresh(const RunChanges& changes) override;
  Pick pickOf(const std::vector<SqlValue>& row) const override;
  void markSelection();

  bool marking_ = false;
};

}  // namespace weft
