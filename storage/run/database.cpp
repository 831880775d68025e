#include "storage/run/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <limits>
#include <stdexcept>

namespace weft {
namespace {

constexpr int kBusyTimeoutMs = 5000;
constexpr std::size_t kRowsPerInsert = 32;

std::string uriOf(const std::filesystem::path& path) {
  std::string uri = "file://";
  for (const char c : std::filesystem::absolute(path).string())
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  return uri;
}

}  // namespace

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::next() {
  column_ = 0;
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.fail();
  return status == SQLITE_ROW;
}

std::int64_t Rows::integer(std::int64_t ifNull) {
  sqlite3_value* value = sqlite3_column_value(statement_, column_++);
  return sqlite3_value_type(value) == SQLITE_NULL ? ifNull : sqlite3_value_int64(value);
}

double Rows::real() {
  sqlite3_value* value = sqlite3_column_value(statement_, column_++);
  return sqlite3_value_type(value) == SQLITE_NULL ? std::numeric_limits<double>::quiet_NaN()
                                                  : sqlite3_value_double(value);
}

std::string_view Rows::bytes() {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column_++))};
}

void Rows::bindInteger(std::int64_t value) { sqlite3_bind_int64(statement_, ++bound_, value); }

void Rows::bind(double value) { sqlite3_bind_double(statement_, ++bound_, value); }

void Rows::bind(std::string_view value) {
  // A null pointer would bind NULL.
  sqlite3_bind_text64(statement_, ++bound_, value.empty() ? "" : value.data(), value.size(), SQLITE_STATIC,
                      SQLITE_UTF8);
}

std::string Rows::text() { return database_.filtered(bytes()); }

void Rows::bind(BlobView value) {
  sqlite3_bind_blob64(statement_, ++bound_, value.bytes.data(), value.bytes.size(), SQLITE_STATIC);
}

void Rows::bind(IfSet value) {
  if (value.value < 0)
    sqlite3_bind_null(statement_, ++bound_);
  else
    bindInteger(value.value);
}

void Database::Finalize::operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }

void Database::Close::operator()(sqlite3* handle) const noexcept { sqlite3_close_v2(handle); }

Database::Database(std::filesystem::path path, Mode mode) : path_(std::move(path)), mode_(mode) {
  const bool writes = mode == Mode::Write || mode == Mode::Scratch;
  const std::string uri =
      mode == Mode::Scratch ? "" : uriOf(path_) + (mode == Mode::Immutable ? "?immutable=1" : "");
  sqlite3* raw = nullptr;
  const int status = sqlite3_open_v2(
      uri.c_str(), &raw,
      SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY),
      nullptr);
  handle_.reset(raw);
  if (status != SQLITE_OK) fail();
  sqlite3_busy_timeout(raw, kBusyTimeoutMs);
  sqlite3_db_config(raw, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

void Database::execute(const std::string& sql) const {
  if (sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

sqlite3_stmt* Database::prepared(std::string_view sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
  sqlite3_stmt* raw = nullptr;
  if (sqlite3_prepare_v3(handle(), sql.data(), static_cast<int>(sql.size()), SQLITE_PREPARE_PERSISTENT, &raw,
                         nullptr) != SQLITE_OK)
    fail();
  return statements_.emplace(sql, Statement(raw)).first->second.get();
}

void Database::insertRows(std::string_view table, int columns, std::size_t count,
                          const std::function<void(Rows&, std::size_t)>& bindRow) {
  std::string row = "(?";
  for (int column = 1; column < columns; ++column) row += ",?";
  std::size_t done = 0;
  for (const std::size_t batch : {kRowsPerInsert, std::size_t{1}}) {
    if (count - done < batch) continue;
    // With OR FAIL, SQLite keeps no journal for undoing the one statement.
    std::string sql = fmt::format("INSERT OR FAIL INTO {} VALUES", table);
    for (std::size_t index = 0; index < batch; ++index) sql += (index == 0 ? "" : ",") + row + ")";
    sqlite3_stmt* statement = prepared(sql);
    while (count - done >= batch) {
      Rows rows(*this, statement);
      for (std::size_t index = 0; index < batch; ++index) bindRow(rows, done++);
      rows.next();
    }
  }
}

void Database::fail() const {
  const std::string cause = sqlite3_errmsg(handle());
  const std::string name = path_.string();
  if (mode_ == Mode::Write)
    throw std::runtime_error(fmt::format(
        "Cannot write run file '{}': {}. Check that its disk has room and that nothing else writes to it.",
        name, cause));
  switch (sqlite3_errcode(handle())) {
    case SQLITE_NOTADB:
      throw std::invalid_argument(fmt::format(
          "'{}' is not a Weft run file: it is no SQLite database. `weft import` makes one of a trace.",
          name));
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      throw std::invalid_argument(
          fmt::format("Run file '{}' is locked by another program. Close that program and try again.", name));
    case SQLITE_CORRUPT:
    case SQLITE_ERROR: failAsDamaged(cause);
    default:
      throw std::invalid_argument(
          fmt::format("Cannot read run file '{}': {}. Check its permissions, or copy it, with any '-wal' "
                      "file beside it, to a "
                      "folder that you can write to.",
                      name, cause));
  }
}

void Database::failAsDamaged(std::string_view detail) const {
  throw std::invalid_argument(
      fmt::format("Run file '{}' is damaged: {}. If it is a copy, copy it again.", path_.string(), detail));
}

}  // namespace weft
