#include "views/qt/total_tables.h"

#include <fmt/format.h>

#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <algorithm>

#include "views/qt/widgets.h"
#include "views/scene/figures.h"

namespace weft {
namespace {

using Unit = TableColumn::Unit;

constexpr int kMostRows = 20000, kMostCalls = 1000;

std::string rankCondition(const Selection& selection) {
  return selection.ranks.empty() ? "1" : fmt::format("rank IN ({})", fmt::join(selection.ranks, ","));
}

QString rankScope(const Selection& selection) {
  return selection.ranks.empty() ? QObject::tr("all ranks") : qtText(ranksText(selection.ranks));
}

std::optional<std::int64_t> integerIn(const SqlValue& value) {
  const auto* integer = std::get_if<std::int64_t>(&value);
  return integer != nullptr ? std::optional(*integer) : std::nullopt;
}

template <typename Number>
SqlValue valueOf(const std::optional<Number>& number) {
  return number ? SqlValue(*number) : SqlValue();
}

}  // namespace

TableView::TableView(RunContext& context, const QString& name)
    : RunView(context),
      table_(named(new TableWidget, name)),
      scope_(named(plainLabel({}, "muted"), name + "Scope")) {
  column().addWidget(table_, 1);
  setFocusProxy(table_);
  connect(table_, &TableWidget::doubleClicked, this,
          [this, &context](const QModelIndex& index) { context.reveal(pickOf(table_->rowAt(index))); });
}

void TableView::finishControls() {
  QLineEdit* filter = makeFilter(*this, table_->objectName() + "Filter");
  connect(filter, &QLineEdit::textChanged, table_, &TableWidget::setFilter);
  addControl(filter);
  scope_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  addControl(scope_, {}, 1);
}

void TableView::showQuery(std::vector<TableColumn> columns, std::string sql, const QString& scope) {
  load([sql = std::move(sql)](const RunReader& run) { return run.query(sql, kMostRows); },
       [this, columns = std::move(columns), scope](SqlResult result) {
         showTable({columns, std::move(result.rows)},
                   result.truncated ? tr("The first %1 rows. %2").arg(kMostRows).arg(scope) : scope);
       });
}

void TableView::showTable(Table table, const QString& scope) {
  table_->setTable(std::move(table));
  scope_->setText(scope);
}

void TableView::clear() {
  showTable({}, {});
  table_->setEmptyText(context().file().empty() ? tr("Start a job, or open a run file or a trace.")
                                                : QString());
}

KernelsView::KernelsView(RunContext& context) : TableView(context, "kernels") { finishControls(); }

void KernelsView::refresh(const RunChanges& changes) {
  if (!changes.outline && !changes.selection) return;
  const Selection& selection = context().selection();
  table().setEmptyText(
      selection.ranks.empty()
          ? tr("This run has no kernels. `weft record` captures them from any program on a GPU.")
          : tr("The selected ranks have no kernels. Esc clears the selection."));
  showQuery(
      {{tr("Kernel")},
       {tr("Role"), Unit::Plain, tr("Compute, communication or copy")},
       {tr("Calls"), Unit::Count},
       {tr("Total"), Unit::Nanoseconds, tr("Summed over the ranks")},
       {tr("Share"), Unit::Share, tr("Of the time of all kernels, copies and memsets")},
       {tr("Mean"), Unit::Nanoseconds},
       {tr("Shortest"), Unit::Nanoseconds},
       {tr("Longest"), Unit::Nanoseconds}},
      fmt::format(
          "SELECT name, role, sum(count), sum(total_ns), total(total_ns) / sum(total(total_ns)) OVER (), "
          "total(total_ns) / sum(count), min(min_ns), max(max_ns) FROM kernels WHERE {} "
          "GROUP BY name, role ORDER BY 4 DESC, name",
          rankCondition(selection)),
      tr("The whole run, %1. Double-click a kernel to find it in the timeline.").arg(rankScope(selection)));
}

Pick KernelsView::pickOf(const std::vector<SqlValue>& row) const {
  const auto* name = std::get_if<std::string>(&row.front());
  return {{}, "timeline", name != nullptr ? *name : std::string()};
}

CollectivesView::CollectivesView(RunContext& context)
    : TableView(context, "collectives"),
      grouping_(
          addChoice("collectivesGrouping", tr("By"),
                    {tr("operation"), tr("communicator"), tr("rank"), tr("last to arrive"), tr("call")})) {
  finishControls();
  connect(grouping_, &QComboBox::activated, this, &CollectivesView::fetch);
}

void CollectivesView::refresh(const RunChanges& changes) {
  if (changes.outline || changes.selection) fetch();
}

/// Each row ends with the step, rank, start and length of its longest call, which are not shown.
void CollectivesView::fetch() {
  struct Grouping {
    std::vector<TableColumn> columns;
    const char* keys;
  };
  const TableColumn operation{tr("Operation")}, communicator{tr("Communicator"), Unit::Count},
      rank{tr("Rank"), Unit::Count},
      last{tr("Last to arrive"), Unit::Count, tr("The rank that the others waited for")};
  const std::vector<Grouping> groupings{
      {{operation}, "operation"},
      {{operation, communicator},
       "operation, coalesce((SELECT nullif(name, '') FROM communicators WHERE id = communicator), "
       "communicator)"},
      {{rank}, "rank"},
      {{last}, "last_rank"},
      {{operation, {tr("Step"), Unit::Count}, rank, last}, "operation, step, rank, last_rank"}};
  auto [columns, keys] = groupings.at(grouping_->currentIndex());
  const bool byCall = grouping_->currentIndex() + 1 == std::ssize(groupings);

  const Selection& selection = context().selection();
  const std::string where =
      rankCondition(selection) + (selection.steps ? fmt::format(" AND step BETWEEN {} AND {}",
                                                                selection.steps->first, selection.steps->last)
                                                  : "");
  const char* length = "coalesce(wait_ns, 0) + coalesce(transfer_ns, 0)";
  const TableColumn waiting{tr("Waiting"), Unit::Nanoseconds, tr("Until the last rank arrived")},
      transfer{tr("Transfer"), Unit::Nanoseconds, tr("From then to the end")},
      bandwidth{tr("Bus bandwidth"), Unit::BytesPerSecond,
                tr("The bytes that a rank sends, over the transfer")};
  std::string sql;
  if (byCall) {
    columns.insert(columns.end(), {waiting, transfer, bandwidth});
    sql = fmt::format(
        "SELECT {0}, wait_ns, transfer_ns, bus_bytes_per_s, step, rank, start_ns, {1} FROM collectives "
        "WHERE {2} ORDER BY {1} DESC, start_ns LIMIT {3}",
        keys, length, where, kMostCalls);
  } else {
    const char* groups = columns.size() == 1 ? "1" : "1, communicator";
    columns.insert(columns.end(), {{tr("Calls"), Unit::Count, tr("Each rank's part counts once")},
                                   waiting,
                                   {tr("Mean wait"), Unit::Nanoseconds},
                                   transfer,
                                   {tr("Mean transfer"), Unit::Nanoseconds},
                                   bandwidth});
    // Beside one max(), SQLite takes bare columns from the row that has it.
    sql = fmt::format(
        "SELECT {0}, count(*), sum(wait_ns), avg(wait_ns), sum(transfer_ns), avg(transfer_ns), "
        "1e9 * total(bus_bytes) FILTER (WHERE transfer_ns NOTNULL) / "
        "sum(transfer_ns) FILTER (WHERE bus_bytes NOTNULL), step, rank, start_ns, max({1}) "
        "FROM collectives WHERE {2} GROUP BY {3} ORDER BY total({1}) DESC",
        keys, length, where, groups);
  }
  table().setEmptyText(selection.empty() ? tr("This run has no collectives.")
                                         : tr("The selection has no collectives. Esc clears it."));
  const QString scope =
      (selection.steps ? qtText(stepsText(*selection.steps)) : tr("all steps")) + ", " + rankScope(selection);
  showQuery(std::move(columns), std::move(sql),
            byCall ? tr("The %1 longest of %2. Double-click one to see it.").arg(kMostCalls).arg(scope)
                   : tr("Summed over %1. Double-click a row to see its longest call.").arg(scope));
}

Pick CollectivesView::pickOf(const std::vector<SqlValue>& row) const {
  const auto fromEnd = [&](std::size_t back) { return integerIn(row.at(row.size() - back)); };
  const std::int64_t startNs = fromEnd(2).value_or(0);
  return {{.ranks = {static_cast<int>(fromEnd(3).value_or(0))},
           .time = TimeRange{startNs, startNs + std::max<std::int64_t>(fromEnd(1).value_or(0), 1)}},
          "timeline"};
}

RanksView::RanksView(RunContext& context) : TableView(context, "ranks") {
  finishControls();
  connect(table().selectionModel(), &QItemSelectionModel::selectionChanged, this, [this, &context] {
    if (marking_ || !table().hasFocus()) return;
    Selection selection = context.selection();
    selection.ranks.clear();
    for (const QModelIndex& index : table().selectionModel()->selectedRows())
      selection.ranks.push_back(pickOf(table().rowAt(index)).selection.ranks.front());
    std::ranges::sort(selection.ranks);
    context.select(selection);
  });
}

void RanksView::refresh(const RunChanges& changes) {
  const QScopedValueRollback marking(marking_, true);
  if (const std::shared_ptr<const Summary>& summary = context().summary(); changes.summary && summary) {
    Table ranks{{{tr("Rank")},
                 {tr("Span"), Unit::Nanoseconds, tr("From its first work to its last")},
                 {tr("Compute"), Unit::Nanoseconds},
                 {tr("Exposed comm."), Unit::Nanoseconds, tr("Communication with no compute beside it")},
                 {tr("Overlap"), Unit::Share, tr("The share of its communication that compute hides")},
                 {tr("Idle"), Unit::Nanoseconds, tr("With no kernel, copy or memset at all")},
                 {tr("Critical path"), Unit::Share,
                  tr("Its share of the chain of work that sets the step, after warm-up")}}};
    std::map<int, double> criticalNs;
    double totalNs = 0;
    for (const CriticalRow& part : summary->criticalPath) {
      criticalNs[part.rank] += static_cast<double>(part.durNs);
      totalNs += static_cast<double>(part.durNs);
    }
    for (const RankSummary& rank : summary->perRank)
      ranks.rows.push_back({std::int64_t{rank.rank}, valueOf(rank.spanNs), valueOf(rank.computeNs),
                            valueOf(rank.exposedCommNs), valueOf(rank.commOverlap), valueOf(rank.idleNs),
                            totalNs > 0 ? SqlValue(criticalNs[rank.rank] / totalNs) : SqlValue()});
    table().setEmptyText(tr("No rank has reported yet."));
    showTable(std::move(ranks), tr("The whole run. Click a row to select its rank."));
  }
  markSelection();
}

void RanksView::markSelection() {
  const std::vector<int>& ranks = context().selection().ranks;
  const QAbstractItemModel& model = *table().model();
  QItemSelection rows;
  bool same = true;
  for (int row = 0; row < model.rowCount(); ++row) {
    const QModelIndex index = model.index(row, 0);
    const bool chosen =
        std::ranges::binary_search(ranks, pickOf(table().rowAt(index)).selection.ranks.front());
    if (chosen) rows.select(index, index);
    same = same && chosen == table().selectionModel()->isSelected(index);
  }
  if (same) return;
  table().selectionModel()->select(rows, QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
  if (!rows.empty()) table().scrollTo(rows.front().topLeft());
}

Pick RanksView::pickOf(const std::vector<SqlValue>& row) const {
  return {{.ranks = {static_cast<int>(std::get<std::int64_t>(row.front()))}}, "timeline"};
}

}  // namespace weft
