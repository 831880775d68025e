#include <nlohmann/json.hpp>
#include <ostream>
#include <utility>

#include "views/report/data_report.h"
#include "views/report/data_tables.h"

namespace weft {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json jsonOf(const SqlValue& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return *whole;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return nullptr;
}

void writeTable(const ReportSource& source, const std::string& name, std::ostream& out) {
  std::vector<std::string> columns;
  const char* separator = "\n";
  out << ",\n\"" << name << "\": [";
  streamTable(source, name,
              {[&](const std::vector<std::string>& names) { columns = names; },
               [&](const std::vector<SqlValue>& row) {
                 Json object;
                 for (std::size_t i = 0; i < row.size(); ++i) object[columns[i]] = jsonOf(row[i]);
                 out << std::exchange(separator, ",\n") << dump(object);
               }});
  out << "]";
}

}  // namespace

void writeJson(const ReportSource& source, std::ostream& out) {
  const ReportOptions& options = source.options;
  const Json scope{{"first_step", options.steps ? Json(options.steps->first) : Json()},
                   {"last_step", options.steps ? Json(options.steps->last) : Json()},
                   {"ranks", options.ranks.empty() ? Json() : Json(options.ranks)},
                   {"hosts_hidden", options.hideHosts},
                   {"samples_hidden", options.hideSamples}};
  Json notes = Json::array();
  for (const Note& note : source.notes)
    notes.push_back({{"start_ns", note.startNs},
                     {"end_ns", note.endNs},
                     {"rank", note.rank < 0 ? Json() : Json(note.rank)},
                     {"text", note.text}});
  out << "{\n\"run\": " << dump(source.name) << ",\n\"scope\": " << dump(scope)
      << ",\n\"settings\": " << dump(source.summary.info.settings) << ",\n\"notes\": " << dump(notes)
      << ",\n\"summary\": " << toJson(source.summary)
      << ",\"comparison\": " << (source.comparison ? toJson(*source.comparison) : "null");
  for (const char* table : {"differences", "steps", "ranks", "loads", "transfers"})
    writeTable(source, table, out);
  out << "\n}\n";
}

}  // namespace weft
