#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/job/samples.h"

namespace weft {

inline constexpr std::int32_t kNoLabel = -1;

/// A sample's tokens. `labels[i]` is the token to predict at i: the next one if it is text, else kNoLabel.
struct SampleText {
  std::vector<std::int32_t> ids, labels;
};

/// A picture or clip that cannot be decoded. The message names the file and the manifest's line.
class MediaError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A job's sources, indexed. Const members may be called from several threads.
class Dataset {
public:
  using Progress = std::function<void(const std::string& message)>;

  /// Builds or reuses each source's cached index. Throws std::invalid_argument, naming the file, the line
  /// and the fix, for data that cannot be trained on.
  explicit Dataset(const Job& job, const Progress& progress = {});
  ~Dataset();

  /// Exactly `sample.tokens` ids and labels.
  SampleText text(const SampleShape& sample) const;
  /// Writes `slot.positions` rows of inputRowBytes into `rows`. Throws MediaError.
  void decode(const SampleShape& sample, const MediaSlot& slot, std::span<std::byte> rows) const;
  /// "file:line"
  std::string describe(const SampleShape& sample) const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
