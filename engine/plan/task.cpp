#include "engine/plan/task.h"

#include <fmt/format.h>

namespace weft {

std::string toString(const Task& task) {
  const char letter = std::string_view("FBWEG").at(static_cast<std::size_t>(task.kind));
  return task.isEncoderWork() ? fmt::format("{}{}", letter, task.unit)
                              : fmt::format("{}{}{}", task.part, letter, task.microbatch);
}

}  // namespace weft
