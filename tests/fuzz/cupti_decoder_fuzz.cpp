// The input is a row of CUPTI's records with any values but the pointers, which CUPTI itself vouches for.
#include <fuzzer/FuzzedDataProvider.h>

#include "profiler/inject/cupti_decoder.h"
#include "tests/synthetic/scratch.h"

namespace {
using namespace weft;

CUptiResult onlyRecord(std::uint8_t* buffer, std::size_t /*size*/, CUpti_Activity** record) {
  if (*record != nullptr) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(buffer);
  return CUPTI_SUCCESS;
}

CUptiResult nameOfCall(CUpti_CallbackDomain /*domain*/, std::uint32_t call, const char** name) {
  *name = std::array<const char*, 4>{nullptr, "cudaFree_v3020", "_v", "cu_ptsz"}[call % 4];
  return CUPTI_SUCCESS;
}

template <class Record, CUpti_ActivityKind Kind>
void feed(FuzzedDataProvider& input, capture::CuptiDecoder& decoder) {
  Record record{};
  input.ConsumeData(&record, sizeof record);
  record.kind = Kind;
  const std::string name = input.ConsumeRandomLengthString(64);
  if constexpr (requires { record.name; }) record.name = name.empty() ? nullptr : name.c_str();
  decoder.decode({reinterpret_cast<std::uint8_t*>(&record), sizeof record});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Scratch folder;
  static SpoolWriter spool(folder.path(), 0, 16 << 20);
  static SpoolStream stream(spool, 0);
  const capture::CuptiApi api{.callbackName = nameOfCall, .nextRecord = onlyRecord};
  capture::CuptiDecoder decoder(api, stream);
  for (FuzzedDataProvider input(data, size); input.remaining_bytes() > 0;)
    input.PickValueInArray({&feed<CUpti_ActivityKernel10, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL>,
                            &feed<CUpti_ActivityMemcpy6, CUPTI_ACTIVITY_KIND_MEMCPY>,
                            &feed<CUpti_ActivityMemcpyPtoP4, CUPTI_ACTIVITY_KIND_MEMCPY2>,
                            &feed<CUpti_ActivityMemset4, CUPTI_ACTIVITY_KIND_MEMSET>,
                            &feed<CUpti_ActivityAPI, CUPTI_ACTIVITY_KIND_RUNTIME>,
                            &feed<CUpti_ActivityAPI, CUPTI_ACTIVITY_KIND_DRIVER>,
                            &feed<CUpti_ActivitySynchronization2, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION>,
                            &feed<CUpti_ActivityCudaEvent2, CUPTI_ACTIVITY_KIND_CUDA_EVENT>,
                            &feed<CUpti_ActivityOverhead3, CUPTI_ACTIVITY_KIND_OVERHEAD>,
                            &feed<CUpti_ActivityMarker2, CUPTI_ACTIVITY_KIND_MARKER>})(input, decoder);
  return 0;
}
