#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "storage/run/reader_state.h"

namespace weft {
namespace {

constexpr std::size_t kMaxSqlBytes = 1 << 20;

int allowOnlyReading(void* /*context*/, int action, const char* first, const char* /*second*/,
                     const char* /*database*/, const char* /*view*/) {
  constexpr std::array kReadingActions{SQLITE_SELECT, SQLITE_READ, SQLITE_FUNCTION, SQLITE_RECURSIVE};
  constexpr std::array kReadingPragmas{"table_info", "table_xinfo",     "table_list", "index_list",
                                       "index_info", "integrity_check", "quick_check"};
  if (std::ranges::count(kReadingActions, action) > 0) return SQLITE_OK;
  const auto isNamed = [first](const char* name) { return sqlite3_stricmp(first, name) == 0; };
  if (action == SQLITE_PRAGMA && std::ranges::any_of(kReadingPragmas, isNamed)) return SQLITE_OK;
  // SQLite asks this when it first declares a function such as json_each, and writes nothing.
  return action == SQLITE_UPDATE && isNamed("sqlite_master") ? SQLITE_OK : SQLITE_DENY;
}

/// While it lives, the connection only reads and gives up once a stop is requested.
class UserSqlGuard {
public:
  UserSqlGuard(sqlite3* handle, std::stop_token stop) : handle_(handle), stop_(std::move(stop)) {
    constexpr int kInstructionsBetweenChecks = 2000;
    sqlite3_set_authorizer(handle, allowOnlyReading, nullptr);
    sqlite3_progress_handler(
        handle, kInstructionsBetweenChecks,
        [](void* token) { return static_cast<std::stop_token*>(token)->stop_requested() ? 1 : 0; }, &stop_);
  }
  ~UserSqlGuard() {
    sqlite3_set_authorizer(handle_, nullptr, nullptr);
    sqlite3_progress_handler(handle_, 0, nullptr, nullptr);
  }
  UserSqlGuard(const UserSqlGuard&) = delete;
  UserSqlGuard& operator=(const UserSqlGuard&) = delete;

private:
  sqlite3* handle_;
  std::stop_token stop_;
};

[[noreturn]] void refuseWriting() {
  throw std::invalid_argument("A query can only read the run file. Use a SELECT statement.");
}

[[noreturn]] void failQuery(Database& database) {
  const int code = sqlite3_errcode(database.handle());
  std::string message = sqlite3_errmsg(database.handle());
  if (code == SQLITE_AUTH || code == SQLITE_READONLY || message.starts_with("cannot modify")) refuseWriting();
  if (code != SQLITE_ERROR && code != SQLITE_TOOBIG && code != SQLITE_MISMATCH) database.fail();
  if (const int offset = sqlite3_error_offset(database.handle()); offset >= 0)
    message += fmt::format(" (at character {})", offset + 1);
  if (message.starts_with("no such table")) {
    Rows views = database.select("SELECT group_concat(name, ', ') FROM sqlite_master WHERE type = 'view'");
    if (views.next()) message += ". The run has " + views.text();
  } else if (message.starts_with("no such column")) {
    message += ". 'PRAGMA table_info(spans)' lists the columns of a view";
  }
  throw std::invalid_argument(fmt::format("Bad SQL: {}.", message));
}

/// Takes the next statement off `sql`; null if only blanks and comments are left.
Database::Statement nextStatement(Database& database, std::string_view& sql) {
  if (sql.empty()) return nullptr;
  sqlite3_stmt* raw = nullptr;
  const char* tail = nullptr;
  if (sqlite3_prepare_v2(database.handle(), sql.data(), static_cast<int>(sql.size()), &raw, &tail) !=
      SQLITE_OK)
    failQuery(database);
  sql.remove_prefix(static_cast<std::size_t>(tail - sql.data()));
  return Database::Statement(raw);
}

SqlValue valueAt(const Database& database, sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return std::monostate{};
  if (type == SQLITE_INTEGER) return std::int64_t{sqlite3_column_int64(statement, column)};
  if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, column);
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement, column));
  std::string bytes(
      std::string_view(data, static_cast<std::size_t>(sqlite3_column_bytes(statement, column))));
  if (type == SQLITE_BLOB) return SqlBlob{std::move(bytes)};
  return database.filtered(bytes);
}

}  // namespace

SqlResult RunReader::streamQuery(std::string_view sql, const RowHandler& onRow,
                                 const std::stop_token& stop) const {
  if (sql.size() > kMaxSqlBytes) throw std::invalid_argument("The query is longer than 1 MiB. Shorten it.");
  const State::Reading reading(*state_);
  const UserSqlGuard guard(reading->handle(), stop);
  const Database::Statement statement = nextStatement(*reading, sql);
  if (!statement) throw std::invalid_argument("The query is empty. Try: SELECT * FROM steps");
  if (sqlite3_stmt_readonly(statement.get()) == 0) refuseWriting();
  if (nextStatement(*reading, sql)) throw std::invalid_argument("Give one SQL statement at a time.");

  SqlResult result;
  const int columns = sqlite3_column_count(statement.get());
  for (int column = 0; column < columns; ++column)
    result.columns.emplace_back(sqlite3_column_name(statement.get(), column));
  std::vector<SqlValue> row;
  while (!result.truncated) {
    const int status = stop.stop_requested() ? SQLITE_INTERRUPT : sqlite3_step(statement.get());
    result.cancelled = status == SQLITE_INTERRUPT;
    if (status == SQLITE_DONE || result.cancelled) break;
    if (status != SQLITE_ROW) failQuery(*reading);
    row.clear();
    for (int column = 0; column < columns; ++column)
      row.push_back(valueAt(*reading, statement.get(), column));
    result.truncated = !onRow(result.columns, row);
  }
  return result;
}

SqlResult RunReader::query(std::string_view sql, std::int64_t maxRows, const std::stop_token& stop) const {
  std::vector<std::vector<SqlValue>> rows;
  const auto keep = [&](const std::vector<std::string>& /*columns*/, const std::vector<SqlValue>& row) {
    if (std::ssize(rows) >= maxRows) return false;
    rows.push_back(row);
    return true;
  };
  SqlResult result = streamQuery(sql, keep, stop);
  result.rows = std::move(rows);
  return result;
}

}  // namespace weft
