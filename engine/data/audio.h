#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "engine/data/open_file.h"

namespace weft {

inline constexpr int kAudioRate = 16000;
inline constexpr int kSamplesPerFrame = 160, kSamplesPerPosition = 2 * kSamplesPerFrame;

/// A clip's length in samples at kAudioRate, from its header. Throws MediaError.
std::uint32_t probeAudio(const OpenFile& file);

/// The first `samples` of a clip, mono at kAudioRate, with silence after its end. Throws MediaError.
std::vector<float> decodeAudio(const OpenFile& file, std::size_t samples);

/// Whisper's log-mel spectrogram as [frame][mel], one frame for each kSamplesPerFrame.
/// Expects at least kSamplesPerPosition samples.
std::vector<float> logMel(std::span<const float> samples, int mels);

}  // namespace weft
