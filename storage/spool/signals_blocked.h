#pragma once
#include <csignal>

namespace weft {

/// Blocks all signals while it lives. A thread started meanwhile inherits that, so it takes no signal that
/// was meant for the program, and a file size limit gives it an error instead of ending the process.
class SignalsBlocked {
public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

private:
  sigset_t previous_{};
};

}  // namespace weft
