#pragma once
#include <cstddef>
#include <cstdint>

// Version 5 of NCCL's profiler interface (NCCL 2.28 and later), for which no header is shipped.
namespace weft::nccl {

/// An event's type, and its bit in the activation mask.
inline constexpr int kGroup = 1 << 0, kColl = 1 << 1, kP2p = 1 << 2, kKernelChannel = 1 << 6,
                     kGroupApi = 1 << 8, kCollApi = 1 << 9, kP2pApi = 1 << 10, kKernelLaunch = 1 << 11;
inline constexpr int kKernelChannelStopped = 22;
inline constexpr int kSuccess = 0;

struct Descriptor {
  std::uint64_t type;
  void* parent;
  int rank;
  union {
    struct {
      std::uint64_t sequence;
      const char* function;
      const void* sendBuffer;
      void* receiveBuffer;
      std::size_t count;
      int root;
      const char* datatype;
      std::uint8_t channels, warps;
      const char *algorithm, *protocol;
      void* group;
    } coll;
    struct {
      const char* function;
      void* buffer;
      const char* datatype;
      std::size_t count;
      int peer;
      std::uint8_t channels;
      void* group;
    } p2p;
    struct {
      std::uint8_t channel;
      std::uint64_t deviceNs;
    } kernelChannel;
    struct {
      const char* function;
      std::size_t count;
      const char* datatype;
      int root;
      void* stream;
      bool graphCaptured;
    } collApi;
  };
};
static_assert(sizeof(Descriptor) == 112 && offsetof(Descriptor, coll) == 24);
static_assert(offsetof(Descriptor, coll.datatype) == 72 && offsetof(Descriptor, coll.algorithm) == 88 &&
              offsetof(Descriptor, coll.group) == 104);
static_assert(offsetof(Descriptor, p2p.peer) == 56 && offsetof(Descriptor, kernelChannel.deviceNs) == 32);

/// A union of 8 bytes, of which only this member is used here.
struct StateArguments {
  std::uint64_t deviceNs;
};

using Logger = void (*)(int level, unsigned long flags, const char* file, int line, const char* format, ...);

struct Profiler {
  const char* name;
  int (*init)(void** context, std::uint64_t communicator, int* mask, const char* name, int nodes, int ranks,
              int rank, Logger logger);
  int (*startEvent)(void* context, void** handle, Descriptor* event);
  int (*stopEvent)(void* handle);
  int (*recordEventState)(void* handle, int state, StateArguments* arguments);
  int (*finalize)(void* context);
};
static_assert(sizeof(Profiler) == 48);

}  // namespace weft::nccl
