/* Ranges, steps and counters for `weft record`. Link with -lweft_capture. Outside a recording every call
 * does nothing. All may be called from any thread, though not from a signal handler. Names are copied. */
#ifndef WEFT_CAPTURE_H
#define WEFT_CAPTURE_H
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Ranges nest on each thread. Device work is tied to the range in which it was launched. */
void weftRangePush(const char* name);
void weftRangePop(void);
/* A moment with a name. */
void weftMark(const char* name);
void weftCounter(const char* name, double value);

/* Steps count from 0 and belong to the whole process. Beginning one ends the last. */
void weftStepBegin(int64_t step);
void weftStepEnd(void);

/* Gives a name, a microbatch and an action number to the device work that is launched until the pop, without
 * drawing a range. Numbers that do not apply are -1. */
void weftActionPush(const char* name, int microbatch, int action);
void weftActionPop(void);

/* Choose what this process captures from now on: everything, nothing, or steps `first` to `last`. */
void weftCaptureStart(void);
void weftCaptureStop(void);
void weftCaptureSteps(int64_t first, int64_t last);
/* 1 while events are being kept, otherwise 0. */
int weftIsCapturing(void);

/* Saves the device records that CUPTI still holds. exit() does this; call it before _exit() or exec. */
void weftFlush(void);

#ifdef __cplusplus
}
#endif
#endif
