#pragma once
#include <limits>

#include "profiler/collect/host_activity.h"

namespace weft::capture {

/// Joins NCCL's operations with their channels' times and with the kernels that carried them.
class NcclOperations {
public:
  NcclOperations(ProcessTracks& tracks, const HostActivity& host) : tracks_(tracks), host_(host) {}

  void take(int stream, const NcclCommunicator& event);
  void take(int stream, const NcclOperation& event);
  void take(int stream, const NcclChannel& event);

  /// If `thread` was launching operations at `launchNs`, makes `kernel` the first one's.
  void claim(std::int64_t thread, std::int64_t launchNs, NewSpan& kernel);
  /// Writes what is complete. `endNs` is where the unfinished end, in the last pass.
  void settle(bool expectKernels, std::int64_t endNs);

private:
  static constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();
  struct Operation {
    std::optional<NcclOperation> event;  ///< Without its texts. A channel can be read before it.
    std::string function, arguments;
    std::int64_t pass = 0;  ///< Of its latest news.
    int begun = 0, ended = 0;
    std::int64_t deviceStartNs = kNever, deviceEndNs = 0;
    std::int64_t leastLagNs = kNever;  ///< From the GPU's timer to the host's notice.
    std::optional<NewSpan> kernel;
    bool shared = false, onKernel = false;  ///< Its kernel carried others too; its kernel's span names it.
  };
  struct Launch {
    std::int64_t endNs = 0;
    std::vector<std::int64_t> operations;
  };
  struct Offset {
    std::int64_t ns = kNever, atNs = 0;
  };
  bool isReady(const Operation& operation, bool expectKernels) const;
  void describe(const Operation& operation, NewSpan& span);
  std::int64_t offsetFor(const Operation& operation);
  void write(const Operation& operation, std::int64_t endNs);

  ProcessTracks& tracks_;
  const HostActivity& host_;
  std::map<std::int64_t, Operation> operations_;
  std::map<std::pair<std::int64_t, std::int64_t>, Launch> launches_;  ///< By thread and start.
  std::map<std::pair<std::int64_t, int>, Offset> offsets_;            ///< By communicator and place: one GPU.
};

}  // namespace weft::capture
