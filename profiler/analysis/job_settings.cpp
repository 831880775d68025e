#include "profiler/analysis/job_settings.h"

#include "engine/job/job_file.h"

namespace weft {

std::map<std::string, std::string> jobSettings(const Job& job) {
  const auto values = jobValues(job);
  return {values.begin(), values.end()};
}

}  // namespace weft
