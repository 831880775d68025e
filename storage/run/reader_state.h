#pragma once
#include "storage/run/database.h"
#include "storage/run/run_reader.h"

namespace weft {

struct RunReader::State {
  /// One read transaction; those nested in it share it. A live file is open only for so long, since its
  /// writer cannot leave WAL mode while anyone has it open.
  class Reading {
  public:
    explicit Reading(State& state);
    ~Reading();
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;

    Database& operator*() const { return *operator->(); }
    Database* operator->() const {
      return state_.borrowed != nullptr ? state_.borrowed : state_.database.get();
    }

  private:
    State& state_;
  };

  /// All rows of `sql`, each made by `make`.
  template <class Make, class... Values>
  auto collect(const Make& make, std::string_view sql, const Values&... values) {
    const Reading reading(*this);
    Rows rows = reading->select(sql, values...);
    std::vector<decltype(make(rows))> all;
    while (rows.next()) all.push_back(make(rows));
    return all;
  }

  std::filesystem::path path;
  std::unique_ptr<Database> database;
  Database* borrowed = nullptr;  ///< A writer's, in the midst of its transaction.
  Database::TextFilter filter;
  int readings = 0;
  bool live = false;
};

}  // namespace weft
