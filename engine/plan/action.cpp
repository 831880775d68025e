#include "engine/plan/action.h"

#include <fmt/format.h>

#include <array>

namespace weft {

std::string_view nameOf(TrafficKind traffic) {
  static constexpr std::array<std::string_view, 10> kNames{
      "pipeline", "reshard", "reorder", "gradient",         "parameter",
      "tensor",   "context", "expert",  "encoder-sequence", "control"};
  return kNames.at(static_cast<std::size_t>(traffic));
}

std::string_view nameOf(Operation operation) {
  static constexpr std::array<std::string_view, 6> kNames{"all-reduce", "all-gather", "reduce-scatter",
                                                          "all-to-all", "dispatch",   "combine"};
  return kNames.at(static_cast<std::size_t>(operation));
}

std::int64_t Collective::bytesTo(int member, int groupSize) const {
  if (!sent.empty()) return sent.at(member);
  return operation == Operation::AllReduce ? 2 * evenPiece(bytes, groupSize, member).size() : bytes;
}

std::string toString(const Collective& collective) {
  const std::string size = collective.sent.empty() ? fmt::format("{} bytes", collective.bytes)
                                                   : fmt::format("bytes sent [{}], received [{}]",
                                                                 fmt::join(collective.sent, ", "),
                                                                 fmt::join(collective.received, ", "));
  return fmt::format("{} {} in the {} group ({})", nameOf(collective.traffic), nameOf(collective.operation),
                     nameOf(collective.group), size);
}

std::string toString(const Action& action) {
  switch (action.kind) {
    case ActionKind::Compute: return toString(action.task);
    case ActionKind::Post: return fmt::format("post the results of {}", toString(action.task));
    case ActionKind::AwaitReceives: return fmt::format("await the receives of action {}", action.post);
    case ActionKind::AwaitSends: return fmt::format("await the sends of action {}", action.post);
    case ActionKind::Update: break;
  }
  return "update";
}

}  // namespace weft
