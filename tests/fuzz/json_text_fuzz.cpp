#include <cstdlib>
#include <nlohmann/json.hpp>

#include "profiler/import/json/decimal.h"
#include "profiler/import/json/json_stream.h"

namespace {

/// Empty if it was refused.
std::string copied(std::string_view text, std::int64_t& repairs) {
  const auto source = weft::memorySource(text);
  weft::JsonStream json(*source, 16);
  try {
    const std::string copy = json.value(weft::JsonCursor::Place::Element);
    repairs = json.repairs();
    return copy;
  } catch (const weft::JsonCut&) {
    return {};
  } catch (const weft::JsonFault&) {
    return {};
  }
}

}  // namespace

/// Whatever is read comes out as strict JSON, and strict JSON is read as another parser reads it.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using Json = nlohmann::json;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  weft::microsToNanos(text);
  std::int64_t repairs = 0;
  const std::string copy = copied(text, repairs);
  if (!copy.empty()) {
    try {
      const Json parsed = Json::parse(copy);
    } catch (const Json::out_of_range&) {  // A number too large for a double is still JSON.
      return 0;
    }
  }

  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  const bool differsByDesign =
      has({"\0", 1}) || has("\\u0000") || has("\xEF\xBB\xBF") ||
      std::ranges::count(text, '[') + std::ranges::count(text, '{') > weft::kMaxJsonDepth;
  if (differsByDesign || !Json::accept(text)) return 0;
  bool namesEnvironment = false;
  const Json expected = Json::parse(text, [&](int, Json::parse_event_t event, const Json& parsed) {
    namesEnvironment |=
        event == Json::parse_event_t::key && weft::namesEnvironment(parsed.get<std::string>());
    return true;
  });
  if (copy.empty() || repairs != 0 || (!namesEnvironment && Json::parse(copy) != expected)) std::abort();
  return 0;
}
