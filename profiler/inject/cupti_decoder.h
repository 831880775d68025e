#pragma once
#include <span>
#include <unordered_map>

#include "profiler/capture/capture_events.h"
#include "profiler/inject/cupti_api.h"

namespace weft::capture {

/// Turns CUPTI's activity buffers into events. One thread at a time may use it.
class CuptiDecoder {
public:
  CuptiDecoder(const CuptiApi& api, SpoolStream& stream) : api_(api), stream_(stream) {}

  /// Returns how many records of device work it left out because they had no time.
  std::int64_t decode(std::span<std::uint8_t> buffer);

private:
  /// These return false for work without a time.
  bool decode(const CUpti_Activity& record);
  bool decodeKernel(const CUpti_ActivityKernel10& kernel);
  template <class Record>
  bool writeWork(const Record& record, DeviceWork work);
  void decodeCall(const CUpti_ActivityAPI& call);
  void decodeSynchronization(const CUpti_ActivitySynchronization2& sync);
  void decodeOverhead(const CUpti_ActivityOverhead3& overhead);
  /// Writes a name the first time that it is seen.
  std::int64_t idOf(std::string_view name);

  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  const CuptiApi& api_;
  SpoolStream& stream_;
  std::unordered_map<std::string, std::int64_t, TextHash, std::equal_to<>> names_;
};

}  // namespace weft::capture
