#include "storage/run/run_types.h"

#include <array>

namespace weft {
namespace {

struct CauseNames {
  std::string_view word, phrase;
};
constexpr std::array<CauseNames, kIdleCauseCount> kCauses{{
    {"pipeline_fill", "pipeline fill"},
    {"pipeline_drain", "pipeline drain"},
    {"encoder", "waiting for encoder work"},
    {"slower_rank", "waiting for a slower rank"},
    {"transfer", "transfer"},
    {"data_loading", "data loading"},
    {"checkpoint", "checkpoint"},
    {"host", "host"},
    {"unknown", "unknown"},
}};

}  // namespace

std::string_view toString(RunOrigin origin) {
  return std::array{"measured", "imported", "predicted"}.at(static_cast<std::size_t>(origin));
}

std::string_view toString(RunState state) {
  return std::array{"running", "finished", "stopped", "failed"}.at(static_cast<std::size_t>(state));
}

std::string_view toString(TrackKind kind) {
  return std::array{"main", "thread", "device", "idle"}.at(static_cast<std::size_t>(kind));
}

std::string_view toString(IdleCause cause) { return kCauses.at(static_cast<std::size_t>(cause)).word; }

std::string_view describe(IdleCause cause) { return kCauses.at(static_cast<std::size_t>(cause)).phrase; }

IdleCause idleCauseNamed(std::string_view word) {
  for (std::size_t index = 0; index < kCauses.size(); ++index)
    if (kCauses[index].word == word) return static_cast<IdleCause>(index);
  return IdleCause::Unknown;
}

}  // namespace weft
