#pragma once
#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/data/open_file.h"
#include "engine/job/samples.h"

namespace weft {

/// What a file's header says, whatever the encoder. All 0 for a file that cannot be read.
struct MediaSize {
  std::uint32_t length = 0;  ///< A picture's width, or a clip's samples at 16 kHz.
  std::uint32_t height = 0;
  bool operator==(const MediaSize&) const = default;
};

/// Throws std::runtime_error with only the reason, as does writeRows.
MediaSize probeMedia(const OpenFile& file, Modality modality);

/// The `positions` and `gridWidth` that `encoder` gives media of this size, in at most `maxTokens` tokens.
MediaSlot slotFor(const EncoderConfig& encoder, MediaSize size, int maxTokens);

/// Decodes a file into the slot's rows of encoder input.
void writeRows(const OpenFile& file, const EncoderConfig& encoder, const MediaSlot& slot,
               std::span<std::byte> rows);

}  // namespace weft
