#include "profiler/capture/capture_events.h"

#include <array>

namespace weft::capture {
namespace {

/// The year 2116. Below it, two times can be added or subtracted.
constexpr std::int64_t kLatestNs = (std::int64_t{1} << 62) - 1;

template <class Field>
bool readField(spool::FieldReader& in, Field& field) {
  if constexpr (std::is_same_v<Field, Time>) {
    field.value = in.fixed();
    return field.value >= 0 && field.value <= kLatestNs;
  } else {
    if constexpr (std::is_same_v<Field, Text>)
      field = in.text();
    else if constexpr (std::is_same_v<Field, double>)
      field = in.real();
    else
      field = in.integer<Field>();
    return true;
  }
}

template <class E>
std::optional<Event> read(std::string_view payload) {
  spool::FieldReader in(payload);
  E event;
  if (!std::apply([&](auto&... fields) { return (readField(in, fields) && ...); }, E::fields(event)))
    return std::nullopt;
  return event;
}

template <class... Events>
constexpr auto readersOf(std::type_identity<std::variant<Events...>> /*events*/) {
  return std::array{&read<Events>...};
}

}  // namespace

std::optional<Event> decode(const SpoolRecord& record) {
  static constexpr auto kReaders = readersOf(std::type_identity<Event>{});
  const std::size_t index = std::size_t{record.type} - kFirstType;
  return index < kReaders.size() ? kReaders[index](record.payload) : std::nullopt;
}

}  // namespace weft::capture
