/* A C program that uses the capture library's API. Its argument names what it does. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): the C library asks for it. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft_capture.h>

int InitializeInjection(void); /* NOLINT(readability-identifier-naming): CUDA's name. */

static void* work(void* name) {
  weftRangePush(name);
  weftRangePop();
  return NULL;
}

static void step(int number) {
  weftStepBegin(number);
  weftRangePush("forward");
  weftRangePush("layer \"é\"");
  usleep(2000);
  weftRangePop();
  weftMark("half");
  weftRangePop();
  weftCounter("loss", 10.5 - number);
  weftStepEnd();
}

static void steps(void) {
  weftRangePush("train");
  for (int number = 0; number < 6; ++number) step(number);
  weftRangePop();
}

static void family(void) {
  weftRangePop();
  weftRangePush("parent");
  for (int index = 0; index < 200; ++index) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, "in thread");
    pthread_join(thread, NULL);
  }
  if (fork() == 0) {
    weftRangePop();
    for (int index = 0; index < 1000; ++index) work("in child");
    exit(0);
  }
  for (int index = 0; index < 1000; ++index) work("in parent");
  wait(NULL);
  weftRangePop();
  work(NULL);
}

static void leave(int signal) { _exit(signal + 50); }

int main(int argc, char** argv) {
  const char* what = argc > 1 ? argv[1] : "";
  if (strcmp(what, "steps") == 0) steps();
  if (strcmp(what, "family") == 0) family();
  if (strcmp(what, "cuda") == 0 && InitializeInjection() == 1) steps();
  if (strcmp(what, "flood") == 0)
    for (int index = 0; index < 100000; ++index) work("flood");
  if (strcmp(what, "killed") == 0) {
    step(0);
    weftStepBegin(1);
    weftRangePush("stuck");
    raise(SIGKILL);
  }
  if (strcmp(what, "pauses") == 0) {
    weftRangePush("across");
    weftCaptureStop();
    work("unseen");
    weftRangePop();
    weftRangePush("begun unseen");
    usleep(1000);
    weftCaptureStart();
    work("seen");
    weftRangePop();
  }
  if (strcmp(what, "forever") == 0) {
    signal(SIGTERM, leave);
    weftCaptureSteps(0, 0);
    for (int number = 0; number < 60000; ++number) step(number);
  }
  return 0;
}
