// Launches a job, prints each step as it ends, and then says what slowed it.
#include <iostream>

#include "profiler/analysis/summary.h"
#include "profiler/session/session.h"

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("Usage: watch_job JOB RUN.weft [KEY=VALUE]...");
  const weft::Session session(weft::loadJobSource(argv[1], {argv + 3, argv + argc}),
                              {.runFile = argv[2], .workers = {.program = WEFT_WORKER}});
  std::int64_t next = 0;
  for (bool ended = false; !ended;) {
    ended = session.waitFor(std::chrono::milliseconds(200));
    if (!session.status().hasRunFile) continue;
    for (const weft::StepRow& step : weft::RunReader(argv[2]).steps({.first = next})) {
      std::cout << "step " << step.step << ": loss " << step.loss << '\n' << std::flush;
      next = step.step + 1;
    }
  }
  weft::throwIfUnsuccessful(session.status());
  std::cout << weft::toText(weft::summarize(weft::RunReader(argv[2])));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
