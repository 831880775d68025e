#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

struct sqlite3;
struct sqlite3_stmt;

namespace weft {

class Database;

struct BlobView {
  std::string_view bytes;
};

/// Binds as NULL if negative.
struct IfSet {
  std::int64_t value;
};

/// One run of a prepared statement. Bound text must outlive it.
class Rows {
public:
  Rows(const Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
  ~Rows();
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  template <class... Values>
  Rows(const Database& database, sqlite3_stmt* statement, const Values&... values)
      : Rows(database, statement) {
    bindMore(values...);
  }
  template <class... Values>
  void bindMore(const Values&... values) {
    (bind(values), ...);
  }

  bool next();

  // Each of these reads the next column of the row.
  std::int64_t integer(std::int64_t ifNull = -1);
  int smallInteger() { return static_cast<int>(integer()); }
  /// NaN for NULL.
  double real();
  /// Text or a blob, valid until the next row.
  std::string_view bytes();
  /// The same, through the database's filter.
  std::string text();

private:
  template <class Value>
    requires std::is_integral_v<Value> || std::is_enum_v<Value>
  void bind(Value value) {
    bindInteger(static_cast<std::int64_t>(value));
  }
  void bindInteger(std::int64_t value);
  void bind(double value);
  void bind(std::string_view value);
  void bind(BlobView value);
  void bind(IfSet value);

  const Database& database_;
  sqlite3_stmt* statement_;
  int bound_ = 0, column_ = 0;
};

/// A connection that keeps its prepared statements. Errors name the file: a reader's throw
/// std::invalid_argument, and a writer's std::runtime_error.
class Database {
public:
  enum class Mode : std::uint8_t {
    Write,
    Read,
    Immutable,  ///< Reads without locks or side files; only for a file that nobody writes.
    Scratch,    ///< An empty temporary database; the path only names it in errors.
  };
  Database(std::filesystem::path path, Mode mode);

  /// Runs any number of statements that take no values.
  void execute(const std::string& sql) const;

  /// The same SQL cannot be selected again while its rows are in use.
  template <class... Values>
  Rows select(std::string_view sql, const Values&... values) {
    return Rows(*this, prepared(sql), values...);
  }
  template <class... Values>
  void run(std::string_view sql, const Values&... values) {
    select(sql, values...).next();
  }
  /// The first column of the first row, or 0.
  template <class... Values>
  std::int64_t number(std::string_view sql, const Values&... values) {
    Rows rows = select(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }

  /// Inserts `count` rows, many to a statement, which takes half the time. `bindRow` binds the values of one.
  void insertRows(std::string_view table, int columns, std::size_t count,
                  const std::function<void(Rows&, std::size_t)>& bindRow);

  using TextFilter = std::function<std::string(std::string_view)>;
  void setFilter(TextFilter filter) { filter_ = std::move(filter); }
  std::string filtered(std::string_view text) const { return filter_ ? filter_(text) : std::string(text); }

  sqlite3* handle() const { return handle_.get(); }
  const std::filesystem::path& path() const { return path_; }
  /// Throws the connection's last error.
  [[noreturn]] void fail() const;
  [[noreturn]] void failAsDamaged(std::string_view detail) const;

  struct Finalize {
    void operator()(sqlite3_stmt* statement) const noexcept;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Finalize>;

private:
  struct Close {
    void operator()(sqlite3* handle) const noexcept;
  };
  sqlite3_stmt* prepared(std::string_view sql);

  std::filesystem::path path_;
  Mode mode_;
  TextFilter filter_;
  std::unique_ptr<sqlite3, Close> handle_;
  std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace weft
