#include <kiss_fftr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>

#include "engine/data/audio.h"

namespace weft {
namespace {

constexpr int kWindow = 400, kBins = kWindow / 2 + 1;

/// Slaney's scale: linear below 1 kHz and logarithmic above.
constexpr double kHzPerMel = 200.0 / 3, kKneeHz = 1000, kKneeMel = kKneeHz / kHzPerMel;
double logStep() { return std::log(6.4) / 27; }
double hzOfMel(double mel) {
  return mel < kKneeMel ? mel * kHzPerMel : kKneeHz * std::exp((mel - kKneeMel) * logStep());
}

/// A triangle of unit area, over only the bins that it covers.
struct MelFilter {
  int firstBin = 0;
  std::vector<float> weights;
};

std::vector<MelFilter> melFilters(int mels) {
  constexpr double kHzPerBin = static_cast<double>(kAudioRate) / kWindow;
  const double spacing = (kKneeMel + std::log(kAudioRate / 2.0 / kKneeHz) / logStep()) / (mels + 1);
  std::vector<MelFilter> filters(mels);
  for (int mel = 0; mel < mels; ++mel) {
    const double low = hzOfMel(mel * spacing), peak = hzOfMel((mel + 1) * spacing),
                 high = hzOfMel((mel + 2) * spacing);
    MelFilter& filter = filters[mel];
    filter.firstBin = static_cast<int>(low / kHzPerBin) + 1;
    for (int bin = filter.firstBin; bin < kBins && bin * kHzPerBin < high; ++bin) {
      const double hz = bin * kHzPerBin;
      const double height = std::min((hz - low) / (peak - low), (high - hz) / (high - peak));
      filter.weights.push_back(static_cast<float>(height * 2 / (high - low)));
    }
  }
  return filters;
}

/// Half a window is mirrored onto each end, so that frame f is centred on sample f·kSamplesPerFrame.
std::vector<float> mirrored(std::span<const float> samples) {
  constexpr int kHalf = kWindow / 2;
  std::vector<float> padded;
  padded.reserve(samples.size() + kWindow);
  padded.insert(padded.end(), samples.rend() - 1 - kHalf, samples.rend() - 1);
  padded.insert(padded.end(), samples.begin(), samples.end());
  padded.insert(padded.end(), samples.rbegin() + 1, samples.rbegin() + 1 + kHalf);
  return padded;
}

}  // namespace

std::vector<float> logMel(std::span<const float> samples, int mels) {
  const std::vector<MelFilter> filters = melFilters(mels);
  const std::vector<float> padded = mirrored(samples);
  const std::unique_ptr<kiss_fftr_state, void (*)(void*)> fft(kiss_fftr_alloc(kWindow, 0, nullptr, nullptr),
                                                              std::free);
  if (!fft) throw std::bad_alloc();
  std::array<float, kWindow> hann{}, windowed{};
  for (int i = 0; i < kWindow; ++i)
    hann[i] = static_cast<float>(0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / kWindow));

  const std::size_t frames = samples.size() / kSamplesPerFrame;
  std::vector<float> values(frames * mels);
  std::array<kiss_fft_cpx, kBins> spectrum{};
  std::array<float, kBins> power{};
  for (std::size_t frame = 0; frame < frames; ++frame) {
    std::transform(hann.begin(), hann.end(), &padded[frame * kSamplesPerFrame], windowed.begin(),
                   std::multiplies());
    kiss_fftr(fft.get(), windowed.data(), spectrum.data());
    std::ranges::transform(spectrum, power.begin(), [](kiss_fft_cpx z) { return z.r * z.r + z.i * z.i; });
    std::ranges::transform(filters, &values[frame * mels], [&](const MelFilter& filter) {
      return std::inner_product(filter.weights.begin(), filter.weights.end(), power.begin() + filter.firstBin,
                                0.0F);
    });
  }
  // Whisper keeps 80 dB below the loudest value, and maps them to about -1 to 1.
  const float floor = std::max(1e-10F, std::ranges::max(values) * 1e-8F);
  for (float& value : values)
    value = (std::log(std::max(value, floor)) * std::numbers::log10e_v<float> + 4) / 4;
  return values;
}

}  // namespace weft
