#include "engine/data/media.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/data/audio.h"
#include "engine/data/picture.h"

namespace weft {
namespace {

MediaSlot pictureSlot(const EncoderConfig& encoder, MediaSize size, int maxTokens) {
  const int side = encoder.mergeSide();
  // In tokens.
  const double width = static_cast<double>(size.length) / (side * encoder.patch);
  const double height = static_cast<double>(size.height) / (side * encoder.patch);
  double across = std::max(1.0, std::round(width)), down = std::max(1.0, std::round(height));
  if (across * down > maxTokens) {
    const double scale = std::min(1.0, std::sqrt(maxTokens / (width * height)));
    across = std::clamp<double>(std::floor(width * scale + 1e-9), 1, maxTokens);
    down = std::clamp(std::floor(height * scale + 1e-9), 1.0, std::floor(maxTokens / across));
  }
  return {.positions = static_cast<int>(across * down) * encoder.merge,
          .gridWidth = static_cast<int>(across) * side};
}

void writePatches(const OpenFile& file, const EncoderConfig& encoder, const MediaSlot& slot, std::byte* out) {
  const int patch = encoder.patch;
  const PictureSize size{slot.gridWidth * patch, slot.positions / slot.gridWidth * patch};
  Picture picture = decodePicture(file, size);
  if (picture.size != size) picture = resized(picture, size);
  for (int row = 0; row < slot.positions; ++row) {
    const GridPoint at = gridPointOf(encoder, slot, row);
    for (int y = at.y * patch; y < (at.y + 1) * patch; ++y) {
      const std::size_t first =
          static_cast<std::size_t>(y) * size.width + static_cast<std::size_t>(at.x) * patch;
      const std::uint8_t* pixel = &picture.pixels[first * kPixelBytes];
      for (int x = 0; x < patch; ++x, pixel += kPixelBytes, out += 3) std::memcpy(out, pixel, 3);
    }
  }
}

void writeMelWindows(const OpenFile& file, const EncoderConfig& encoder, const MediaSlot& slot,
                     std::byte* out) {
  const std::vector<float> mel =
      logMel(decodeAudio(file, static_cast<std::size_t>(slot.positions) * kSamplesPerPosition), encoder.mels);
  const std::size_t mels = encoder.mels, frameBytes = mels * sizeof(float);
  for (int row = 0; row < slot.positions; ++row)
    for (int i = 0; i < kFramesPerAudioRow; ++i, out += frameBytes) {
      const int frame = 2 * row - kFramesPerAudioRow / 2 + i;
      if (frame >= 0 && frame < 2 * slot.positions)
        std::memcpy(out, &mel[frame * mels], frameBytes);
      else
        std::memset(out, 0, frameBytes);
    }
}

}  // namespace

MediaSize probeMedia(const OpenFile& file, Modality modality) {
  if (modality == Modality::Audio) return {.length = probeAudio(file)};
  const PictureSize size = probePicture(file);
  return {static_cast<std::uint32_t>(size.width), static_cast<std::uint32_t>(size.height)};
}

MediaSlot slotFor(const EncoderConfig& encoder, MediaSize size, int maxTokens) {
  maxTokens = std::max(1, std::min(maxTokens, encoder.maxPositions / encoder.merge));
  if (encoder.modality == Modality::Image) return pictureSlot(encoder, size, maxTokens);
  const std::int64_t samplesPerToken = std::int64_t{kSamplesPerPosition} * encoder.merge;
  const std::int64_t tokens = (size.length + samplesPerToken - 1) / samplesPerToken;
  return {.positions = static_cast<int>(std::clamp<std::int64_t>(tokens, 1, maxTokens)) * encoder.merge};
}

void writeRows(const OpenFile& file, const EncoderConfig& encoder, const MediaSlot& slot,
               std::span<std::byte> rows) {
  if (encoder.modality == Modality::Image)
    writePatches(file, encoder, slot, rows.data());
  else
    writeMelWindows(file, encoder, slot, rows.data());
}

}  // namespace weft
