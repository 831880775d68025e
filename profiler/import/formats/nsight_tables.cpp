#include "profiler/import/formats/nsight_tables.h"

#include <fmt/core.h>

namespace weft {
namespace {

constexpr std::string_view kString = "(SELECT value FROM StringIds WHERE id = e.{})";
constexpr std::string_view kCopyName =
    "'Memcpy' || CASE e.{} WHEN 1 THEN ' HtoD' WHEN 2 THEN ' DtoH' WHEN 8 THEN ' DtoD' WHEN 9 THEN ' HtoH' "
    "WHEN 10 THEN ' PtoP' WHEN 11 THEN ' HtoD' WHEN 12 THEN ' DtoH' WHEN 13 THEN ' DtoD' ELSE '' END";
constexpr std::string_view kSyncName =
    "CASE e.{} WHEN 1 THEN 'Event Sync' WHEN 2 THEN 'Stream Wait Event' WHEN 3 THEN 'Stream Sync' "
    "WHEN 4 THEN 'Context Sync' ELSE 'Sync' END";

}  // namespace

NsightQuery NsightTable::query(const HasColumn& has) const {
  const auto column = [&](std::string_view wanted) {
    return has(wanted) ? fmt::format("e.\"{}\"", wanted) : "NULL";
  };
  std::string names;
  for (const auto& [needed, sql] : naming)
    if (has(needed)) names += fmt::format(fmt::runtime(sql), needed) + ", ";
  NsightQuery query{fmt::format("SELECT e.start, {}, {}, {}, {}, {}, coalesce({}NULL, '{}'), {}, {}",
                                column("end"), column(row.empty() ? "globalTid" : "globalPid"),
                                column("deviceId"), column("streamId"), column("eventType"), names, category,
                                column("correlationId"), column("bytes"))};
  for (const std::string_view argument : arguments) {
    if (!has(argument)) continue;
    query.sql += ", " + column(argument);
    query.arguments.push_back(argument);
  }
  query.sql += fmt::format(" FROM {} e", name);
  return query;
}

std::span<const NsightTable> nsightTables() {
  static const std::vector<NsightTable> tables{
      {"CUPTI_ACTIVITY_KIND_KERNEL",
       "kernel",
       kNsightWork,
       {{"demangledName", kString}, {"shortName", kString}, {"mangledName", kString}},
       {"contextId", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "clusterX", "clusterY",
        "clusterZ", "registersPerThread", "staticSharedMemory", "dynamicSharedMemory", "localMemoryPerThread",
        "graphId", "graphNodeId"}},
      {"CUPTI_ACTIVITY_KIND_MEMCPY",
       "memcpy",
       kNsightWork,
       {{"copyKind", kCopyName}},
       {"contextId", "bytes", "copyKind", "srcKind", "dstKind", "srcDeviceId", "dstDeviceId", "graphNodeId"}},
      {"CUPTI_ACTIVITY_KIND_MEMSET",
       "memset",
       kNsightWork,
       {{"start", "'Memset'"}},
       {"contextId", "bytes", "value", "memKind", "graphNodeId"}},
      // Unless it is asked for their nodes, Nsight records whole graphs, which are then the GPU's only work.
      {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
       "kernel",
       kNsightWork,
       {{"graphId", "'CUDA graph ' || e.{}"}},
       {"contextId", "graphId", "graphExecId"}},
      {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
       "cuda_sync",
       "waits",
       {{"syncType", kSyncName}},
       {"contextId", "eventId"}},
      {"CUPTI_ACTIVITY_KIND_RUNTIME", "cuda_runtime", "", {{"nameId", kString}}, {"returnValue"}},
      {"NVTX_EVENTS",
       "nvtx",
       "",
       {{"text", "e.{}"}, {"textId", kString}},
       {"domainId", "category", "uint64Value", "int64Value", "doubleValue", "uint32Value", "int32Value",
        "floatValue", "jsonText"}},
      {"CUBLAS_EVENTS", "cublas", "", {{"nameId", kString}}},
      {"CUDNN_EVENTS", "cudnn", "", {{"nameId", kString}}},
      {"OSRT_API", "os_runtime", "", {{"nameId", kString}}, {"returnValue"}},
  };
  return tables;
}

NvtxShape nvtxShape(std::int64_t eventType) {
  switch (eventType) {
    case 34:
    case 69: return NvtxShape::Mark;
    case 60:
    case 71: return NvtxShape::Free;
    case 33:
    case 39:
    case 75:
    case 76: return NvtxShape::Naming;
    default: return NvtxShape::Nested;
  }
}

}  // namespace weft
