#include "engine/data/cursors.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace weft {
namespace {
using Json = nlohmann::json;

constexpr int kCursorsVersion = 1;

[[noreturn]] void throwDamaged(std::string_view reason) {
  throw std::invalid_argument(
      fmt::format("The checkpoint's data position is damaged ({}). Resume from another checkpoint.", reason));
}

std::int64_t countOf(const Json& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() >> 60 != 0)
    throwDamaged("a count is out of range");
  return value.get<std::int64_t>();
}

void requireSame(const Json& saved, const char* key, std::uint64_t now) {
  const auto before = saved.at(key).get<std::uint64_t>();
  if (before == now) return;
  throw std::invalid_argument(
      fmt::format("train.{0} = {1}, and the checkpoint was made with {2}. It decides the order "
                  "of the data, so resume with --set train.{0}={2}.",
                  key, now, before));
}

SourceCursor readSource(const Json& saved, int lanes) {
  SourceCursor cursor{.manifestHash = saved.at("manifest").get<std::string>()};
  for (const Json& lane : saved.at("lanes")) {
    Stream stream{.drawn = countOf(lane.at(0)), .credit = lane.at(1).get<double>()};
    for (const Json& part : lane.at(2))
      stream.waiting.push_back({.shape = {.index = countOf(part.at(0)), .firstToken = countOf(part.at(1))}});
    cursor.lanes.push_back(std::move(stream));
  }
  if (std::ssize(cursor.lanes) != lanes) throwDamaged("lanes are missing");
  return cursor;
}

}  // namespace

std::string writeCursors(const Job& job, const Cursors& cursors) {
  // Taken at every step, so it is written straight out and not built as a tree first.
  std::string text = fmt::format(R"({{"version":{},"step":{},"seed":{},"global_batch":{},"sources":{{)",
                                 kCursorsVersion, cursors.step, job.train.seed, job.train.globalBatch);
  const auto out = std::back_inserter(text);
  const auto separator = [&] { return text.back() == '{' || text.back() == '[' ? "" : ","; };
  for (std::size_t source = 0; source < cursors.sources.size(); ++source) {
    const SourceCursor& cursor = cursors.sources[source];
    if (cursor.lanes.empty()) continue;
    fmt::format_to(out, R"({}{}:{{"manifest":"{}","lanes":[)", separator(),
                   Json(job.data.sources[source].name).dump(), cursor.manifestHash);
    for (const Stream& stream : cursor.lanes) {
      fmt::format_to(out, "{}[{},{},[", separator(), stream.drawn, stream.credit);
      for (const SamplePart& part : stream.waiting)
        fmt::format_to(out, "{}[{},{}]", separator(), part.shape.index, part.shape.firstToken);
      text += "]]";
    }
    text += "]}";
  }
  return text + "}}";
}

Cursors readCursors(const Job& job, std::string_view text) {
  try {
    const Json saved = Json::parse(text);
    if (countOf(saved.at("version")) != kCursorsVersion)
      throw std::invalid_argument(
          "The checkpoint's data position is from a newer Weft. Resume it with that version.");
    requireSame(saved, "seed", job.train.seed);
    requireSame(saved, "global_batch", job.train.globalBatch);
    Cursors cursors{.step = countOf(saved.at("step"))};
    const Json& sources = saved.at("sources");
    for (const SourceConfig& source : job.data.sources)
      cursors.sources.push_back(sources.contains(source.name)
                                    ? readSource(sources.at(source.name), job.train.globalBatch)
                                    : SourceCursor{});
    return cursors;
  } catch (const Json::exception& error) {
    throwDamaged(error.what());
  }
}

}  // namespace weft
