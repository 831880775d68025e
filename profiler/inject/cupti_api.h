#pragma once
#include <cupti_activity.h>
#include <cupti_version.h>

#include <string>

namespace weft::capture {

/// The functions of a CUPTI that was loaded at run time.
struct CuptiApi {
  std::string path;
  std::uint32_t version = 0;
  decltype(&cuptiGetResultString) resultString = nullptr;
  decltype(&cuptiGetCallbackName) callbackName = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiEnableCallback) enableCallback = nullptr;
  decltype(&cuptiSetThreadIdType) setThreadIdType = nullptr;
  decltype(&cuptiActivityRegisterTimestampCallback) registerClock = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) registerBuffers = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityEnableAllSyncRecords) enableAllSyncRecords = nullptr;
  decltype(&cuptiActivityEnableRuntimeApi) enableRuntimeCall = nullptr;
  decltype(&cuptiActivityEnableDriverApi) enableDriverCall = nullptr;
  decltype(&cuptiActivityFlushAll) flushAll = nullptr;
  decltype(&cuptiActivityGetNextRecord) nextRecord = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) droppedRecords = nullptr;

  std::string describe(CUptiResult result) const;
};

/// Takes the copy that the process already has, since two would fight over the driver; otherwise looks for
/// one. Throws std::runtime_error, with the cause and the fix, if there is none of the right version.
CuptiApi loadCupti();

}  // namespace weft::capture
