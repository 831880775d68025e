// The input is a job file, and then overrides, each after a NUL.
#include <cstdlib>

#include "engine/job/job_file.h"

/// A job is refused, or can be written out and read back the same.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<std::string> parts(1);
  for (const char c : std::string_view(reinterpret_cast<const char*>(data), size))
    if (c == 0)
      parts.emplace_back();
    else
      parts.back() += c;
  weft::Job job;
  try {
    job = weft::parseJob(parts.front(), "/jobs/job.toml", {parts.begin() + 1, parts.end()});
  } catch (const weft::JobError&) {
    return 0;
  }
  if (weft::jobValues(weft::parseJob(weft::toToml(job), "/jobs/job.toml")) != weft::jobValues(job))
    std::abort();
  return 0;
}
