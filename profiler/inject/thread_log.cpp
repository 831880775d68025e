#include "profiler/inject/thread_log.h"

#include <sys/prctl.h>
#include <unistd.h>

namespace weft::capture {

void ThreadLog::adopt() {
  thread_ = gettid();
  announced_ = false;
  stacks_ = {};
}

void ThreadLog::announce() {
  announced_ = true;
  std::array<char, 17> name{};
  prctl(PR_GET_NAME, name.data());
  append(stream_, Thread{thread_});
  append(stream_, ThreadName{thread_, name.data()});
}

}  // namespace weft::capture
