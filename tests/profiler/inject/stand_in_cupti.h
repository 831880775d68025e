#pragma once
#include <cupti_activity.h>

// What a GPU would make CUPTI do. $STAND_IN_CUPTI can make it "taken" by another profiler, or "old", or
// deliver the record of a running kernel "incomplete" rather than without times.
extern "C" {
/// Appends an activity record to a buffer, if its kind is enabled. With no buffer to be had, it is dropped.
void standInReport(const void* record, std::size_t size);
/// From now on only a forced flush delivers buffers, as behind a kernel that has not ended.
void standInHoldBuffers();
/// Reports a kernel that ends in `milliseconds`. Until then only a forced flush delivers buffers.
void standInReportRunning(const CUpti_ActivityKernel10* kernel, int milliseconds);
/// The program called cuProfilerStart or cuProfilerStop.
void standInCallDriver(CUpti_CallbackId call);
}
