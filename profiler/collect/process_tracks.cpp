#include "profiler/collect/process_tracks.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace weft::capture {

int ProcessTracks::rank() {
  if (!seat_) seat_ = job.seat(source, forkedFrom);
  return seat_->rank;
}

ArgsId ProcessTracks::arguments(const std::string& members) {
  if (members.empty()) return {};
  if (arguments_.size() >= Passes::kMostHeld) arguments_.clear();
  const auto [entry, isNew] = arguments_.try_emplace(members);
  if (isNew) entry->second = job.writer.addArguments("{" + members + "}");
  return entry->second;
}

std::int64_t ProcessTracks::correlationInRank(std::int64_t correlation) {
  rank();
  return (std::int64_t{seat_->number} << 32) + static_cast<std::uint32_t>(correlation);
}

std::string ProcessTracks::nameOf(const TrackKey& key) {
  std::string thread =
      fmt::format("{} {}", threadNames.try_emplace(key.thread, "thread").first->second, key.thread);
  switch (key.kind) {
    case TrackKey::Kind::Steps: return "steps";
    case TrackKey::Kind::Ranges: return thread;
    case TrackKey::Kind::OpenRanges: return "ranges";
    case TrackKey::Kind::Calls: return key.thread < 0 ? "CUDA calls" : "CUDA calls of " + thread;
    case TrackKey::Kind::Overhead: return "CUDA overhead";
    case TrackKey::Kind::Stream: return fmt::format("GPU {} stream {}", key.device, key.stream);
    case TrackKey::Kind::Nccl: return fmt::format("NCCL {}", key.communicator);
  }
  return {};
}

TrackId ProcessTracks::trackOf(const TrackKey& key) {
  if (const auto known = tracks_.find(key); known != tracks_.end()) return known->second;
  const int ownRank = rank();
  const bool first = seat_->number == 0;
  TrackKind kind = key.kind >= TrackKey::Kind::Stream ? TrackKind::Device : TrackKind::Thread;
  if (first && job.role == CaptureRole::Whole && key.kind == TrackKey::Kind::Ranges &&
      key.thread == source.pid)
    kind = TrackKind::Main;
  const std::string name = first ? nameOf(key) : fmt::format("{} (process {})", nameOf(key), source.pid);
  return tracks_[key] = job.writer.addTrack(ownRank, kind, name, source.host,
                                            {source.pid, key.thread, key.device, key.stream});
}

void ProcessTracks::flush() {
  std::ranges::stable_sort(
      batch_, {}, [](const auto& entry) { return std::pair(entry.second.startNs, -entry.second.durNs); });
  for (auto& [key, span] : batch_) {
    span.track = trackOf(key);
    try {
      job.writer.addSpan(span);
      ++job.spans;
    } catch (const std::invalid_argument&) {
      ++refused;
    }
  }
  batch_.clear();
}

std::string quoted(std::string_view text) {
  std::string json = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < 0x20)
      json += fmt::format("\\u{:04x}", static_cast<int>(byte));
    else
      json += byte;
  }
  return json + '"';
}

}  // namespace weft::capture
