#include "views/report/tensorboard.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <map>
#include <stdexcept>

#include "profiler/analysis/curves.h"

namespace weft {
namespace {

constexpr std::int64_t kStepsAtOnce = 4096;

template <class Unsigned>
std::string littleEndian(Unsigned value) {
  std::string bytes;
  for (std::size_t i = 0; i < sizeof value; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

/// CRC-32C, rotated and offset as TensorFlow's record files have it.
std::string checksumOf(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) table[i] = table[i] >> 1 ^ (table[i] & 1) * 0x82F63B78;
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) crc = kTable[(crc ^ static_cast<std::uint8_t>(byte)) & 0xFF] ^ crc >> 8;
  return littleEndian(std::rotr(~crc, 15) + 0xA282EAD8);
}

// The few fields of tensorflow.Event that scalars need, each led by its protobuf tag.
std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
std::string nested(char tag, const std::string& bytes) { return tag + varint(bytes.size()) + bytes; }
std::string wallTime(std::int64_t ns) {
  return '\x09' + littleEndian(std::bit_cast<std::uint64_t>(static_cast<double>(ns) / 1e9));
}
std::string scalar(const std::string& name, double value) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return nested('\x0A', nested('\x0A', name) + '\x15' + littleEndian(bits));
}

using Scalars = std::map<std::int64_t, std::string>;

/// TensorBoard groups charts by what comes before the first slash. Where ranks differ, the largest counts.
void addCounter(Scalars& scalars, const RunReader& run, std::string name, StepRange range) {
  const std::map<std::int64_t, double> largest = run.counterPeaks(name, range);
  if (const std::size_t dot = name.find('.'); dot != std::string::npos) name[dot] = '/';
  for (const auto& [step, value] : largest) scalars[step] += scalar(name, value);
}

Scalars scalarsOf(const RunReader& run, StepRange range) {
  const Curves curves = curvesOf(run, range);
  Scalars scalars;
  for (std::size_t i = 0; i < curves.steps.size(); ++i) {
    const std::array<std::pair<const char*, double>, 6> figures{
        {{"train/loss", curves.loss[i]},
         {"train/grad_norm", curves.gradNorm[i]},
         {"train/learning_rate", curves.learningRate[i]},
         {"speed/step_seconds", curves.stepNs[i] / 1e9},
         {"speed/tokens_per_s", curves.tokensPerS[i]},
         {"speed/idle_fraction", curves.idleFraction[i]}}};
    for (const auto& [name, value] : figures)
      if (!std::isnan(value)) scalars[curves.steps[i]] += scalar(name, value);
  }
  for (const std::string& name : run.counterNames()) addCounter(scalars, run, name, range);
  return scalars;
}

}  // namespace

TensorBoardLog::TensorBoardLog(const RunReader& run, const std::filesystem::path& folder) : run_(run) {
  const std::int64_t createdNs = run.info().createdNs;
  file_ = folder / fmt::format("events.out.tfevents.{}.weft.{:09}", createdNs / 1'000'000'000,
                               createdNs % 1'000'000'000);
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  out_.open(file_, std::ios::binary);
  if (!out_)
    throw std::invalid_argument(
        fmt::format("Cannot write in {}: {}. Name another folder.", folder.string(), std::strerror(errno)));
  write(wallTime(createdNs) + nested('\x1A', "brain.Event:2"));
}

std::int64_t TensorBoardLog::catchUp(bool runHasEnded) {
  std::int64_t count = 0;
  while (const std::optional<StepRange> waiting = run_.finishedSteps({.first = nextStep_})) {
    // A step's validation may be recorded after the step itself.
    const std::int64_t last = std::min(waiting->last - (runHasEnded ? 0 : 1), waiting->first + kStepsAtOnce);
    if (last < waiting->first) break;
    Scalars scalars = scalarsOf(run_, {waiting->first, last});
    for (const StepRow& step : run_.steps({waiting->first, last})) {
      write(wallTime(step.endNs) + '\x10' + varint(step.step) + nested('\x2A', scalars[step.step]));
      ++count;
    }
    nextStep_ = last + 1;
  }
  if (!out_.flush())
    throw std::runtime_error(fmt::format("Cannot write {}: {}.", file_.string(), std::strerror(errno)));
  return count;
}

void TensorBoardLog::write(const std::string& event) {
  const std::string length = littleEndian(std::uint64_t{event.size()});
  out_ << length << checksumOf(length) << event << checksumOf(event);
}

}  // namespace weft
