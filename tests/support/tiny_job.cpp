#include "tests/support/tiny_job.h"

#include <fmt/format.h>
#include <png.h>

#include <QDir>
#include <array>
#include <cmath>
#include <fstream>
#include <numbers>
#include <random>
#include <sstream>

namespace weft {
namespace {
namespace fs = std::filesystem;

constexpr int kSamplesPerSource = 24;

constexpr std::string_view kJob = R"(# A tiny job for tests.
[model.llm]
layers = 8
hidden = 32
heads = 8
kv_heads = 4
ffn = 64

[model.encoders.vision]
kind = "vit"
layers = 2
hidden = 32
heads = 4
ffn = 64
patch = 8
max_positions = 96

[model.encoders.audio]
kind = "whisper"
layers = 2
hidden = 32
heads = 4
ffn = 64
mels = 16
merge = 2
max_positions = 48

[data.sources.pictures]
path = "pictures.jsonl"
weight = {}

[data.sources.speech]
path = "speech.jsonl"
weight = {}

[data.sources.text]
path = "text.jsonl"
weight = {}

[train]
steps = 5
global_batch = 8
seq_len = 64
device = "cpu"
lr = 3e-3
warmup_steps = 2
decay_steps = 100
seed = 1

# Small enough to cut so short a step into several units.
[layout.encoder]
unit_fill = 0.2
)";

/// Unlike the standard distributions, the same with every standard library.
int between(std::mt19937& random, int low, int high) {
  return low + static_cast<int>(random() % (high - low + 1));
}

std::string caption(std::mt19937& random, int mostWords) {
  static constexpr std::array kWords{"a", "red", "apple", "blue", "bird", "sings", "über", "the", "hill"};
  std::string text;
  for (int words = between(random, 1, mostWords); words > 0; --words)
    text += std::string(" ") + kWords.at(random() % kWords.size());
  return text + '.';
}

void writePicture(const fs::path& file, std::mt19937& random) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.format = PNG_FORMAT_RGB;
  image.width = between(random, 10, 90);
  image.height = between(random, 10, 70);
  std::vector<png_byte> pixels(PNG_IMAGE_SIZE(image));
  const std::array tint{random() % 192, random() % 192, random() % 192};
  for (std::size_t at = 0; at < pixels.size(); ++at) pixels[at] = tint.at(at % 3) + random() % 64;
  if (png_image_write_to_file(&image, file.c_str(), 0, pixels.data(), 0, nullptr) == 0)
    throw std::runtime_error("Cannot write " + file.string());
}

/// A noisy tone, as 16-bit mono.
void writeClip(const fs::path& file, std::mt19937& random) {
  constexpr int kRate = 16000;
  const int frames = between(random, kRate / 10, kRate), pitch = between(random, 100, 3000);
  std::string wav;
  const auto append = [&](int bytes, std::initializer_list<int> values) {
    for (const int value : values)
      for (int byte = 0; byte < bytes; ++byte) wav += static_cast<char>(value >> (8 * byte));
  };
  wav += "RIFF";
  append(4, {36 + 2 * frames});
  wav += "WAVEfmt ";
  append(4, {16});
  append(2, {1, 1});  // PCM, one channel.
  append(4, {kRate, 2 * kRate});
  append(2, {2, 16});  // Bytes and bits in a frame.
  wav += "data";
  append(4, {2 * frames});
  for (int frame = 0; frame < frames; ++frame)
    append(2, {static_cast<int>(9000 * std::sin(2 * std::numbers::pi * pitch * frame / kRate)) +
               between(random, -900, 900)});
  writeFile(file, wav);
}

}  // namespace

fs::path writeTinyJob(const fs::path& folder, const TinyMix& mix) {
  fs::create_directories(folder / "media");
  std::mt19937 random(1);
  std::string pictures, speech, text;
  for (int at = 0; at < kSamplesPerSource; ++at) {
    writePicture(folder / fmt::format("media/{}.png", at), random);
    writeClip(folder / fmt::format("media/{}.wav", at), random);
    // Some samples have two pictures, and some a picture beside their clip.
    if (at % 6 == 5) {
      pictures +=
          fmt::format(R"({{"text": "<image> or <image>?", "images": ["media/{}.png", "media/0.png"]}})", at);
      speech += fmt::format(
          R"({{"text": "<audio> <image> yes", "audios": ["media/{0}.wav"], "images": ["media/{0}.png"]}})",
          at);
    } else {
      pictures +=
          fmt::format(R"({{"text": "<image>{}", "images": ["media/{}.png"]}})", caption(random, 4), at);
      speech += fmt::format(R"({{"text": "<audio>{}", "audios": ["media/{}.wav"]}})", caption(random, 4), at);
    }
    text += fmt::format(R"({{"text": "See{}"}})", caption(random, 8));
    for (std::string* manifest : {&pictures, &speech, &text}) *manifest += '\n';
  }
  writeFile(folder / "pictures.jsonl", pictures);
  writeFile(folder / "speech.jsonl", speech);
  writeFile(folder / "text.jsonl", text);
  writeFile(folder / "job.toml", fmt::format(kJob, mix.pictures, mix.speech, mix.text));
  return folder / "job.toml";
}

// The space and the accent are there to catch code that mishandles them.
TinyJob::TinyJob(const TinyMix& mix) : folder_(QDir::tempPath() + "/weft tést-XXXXXX") {
  if (!folder_.isValid()) throw std::runtime_error(folder_.errorString().toStdString());
  writeTinyJob(folder_.path().toStdString(), mix);
}

std::string TinyJob::path(const std::string& name) const { return folder_.path().toStdString() + '/' + name; }

JobSource TinyJob::source(std::vector<std::string> overrides) const {
  return {.file = file(), .text = readFile(file()), .overrides = std::move(overrides)};
}

void writeFile(const fs::path& file, std::string_view content) {
  if (!(std::ofstream(file, std::ios::binary) << content << std::flush))
    throw std::runtime_error("Cannot write " + file.string());
}

std::string readFile(const fs::path& file) {
  std::ostringstream content;
  content << std::ifstream(file, std::ios::binary).rdbuf();
  return content.str();
}

}  // namespace weft
