#pragma once
#include <string>

#include "storage/run/run_writer.h"

namespace weft {

/// Markup for every context that a name could land in, with bytes that are not text.
inline const std::string kHostileName =
    "\"'><b id=evil>&amp;</b></svg><script>document.title='run'+'away'</script>\x01\xff";

/// A failed run of one step in which every string is `name`.
inline void writeRunNamed(const std::string& path, const std::string& name) {
  RunWriter writer(path, {.ranks = 2,
                          .label = name,
                          .jobPath = name,
                          .jobText = name,
                          .overrides = {name},
                          .settings = {{name, name}},
                          .versions = {{name, name}}});
  for (const int rank : {0, 1}) {
    for (const TrackKind kind : {TrackKind::Main, TrackKind::Thread})
      writer.addSpan({.track = writer.addTrack(rank, kind, name),
                      .name = writer.intern(name),
                      .category = writer.intern("compute"),
                      .startNs = 1000,
                      .durNs = 9000,
                      .step = 0});
    writer.addRankStep({.rank = rank, .firstWorkNs = 1000, .lastWorkNs = 10000, .computeNs = 9000});
    writer.addTime({.rank = rank, .name = name, .durNs = 9000});
    writer.addLoad({.rank = rank, .part = name, .samples = 1, .tokens = 8, .cost = 5});
  }
  writer.addStep({.startNs = 1000, .endNs = 10000, .loss = 2, .tokens = 8});
  writer.addTransfer({.kind = name, .dstRank = 1, .bytes = 64});
  writer.addLog({.level = "error", .message = name});
  writer.finish(RunState::Failed, name);
}

}  // namespace weft
