#pragma once
#include <fmt/format.h>
#include <png.h>
#include <sndfile.h>

#include <QTemporaryDir>
#include <QTest>
#include <fstream>

#include "engine/data/dataset.h"
#include "engine/job/job_file.h"

namespace weft {

/// A folder of test data with a cache of its own. Its job has the source "a", with pictures of 8 pixels a
/// token.
class DataFolder {
public:
  DataFolder() {
    std::filesystem::create_directory(path(""));
    qputenv("XDG_CACHE_HOME", path("cache").c_str());
  }

  std::filesystem::path path(const std::string& name) const {
    return std::filesystem::path(folder_.path().toStdString()) / "mes données" / name;
  }

  void write(const std::string& name, std::string_view bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
  }

  void writePng(const std::string& name, png_uint_32 width, png_uint_32 height, png_uint_32 format,
                const void* pixels, const std::vector<std::uint8_t>& palette = {}) const {
    png_image image{.version = PNG_IMAGE_VERSION,
                    .width = width,
                    .height = height,
                    .format = format,
                    .colormap_entries = static_cast<png_uint_32>(palette.size() / 4)};
    QVERIFY2(png_image_write_to_file(&image, path(name).c_str(), 0, pixels, 0, palette.data()),
             image.message);
  }

  void writeGreyPng(const std::string& name, int width, int height) const {
    writePng(name, width, height, PNG_FORMAT_GRAY, std::vector<std::uint8_t>(width * height, 100).data());
  }

  void writeAudio(const std::string& name, const std::vector<float>& samples, int rate = 16000,
                  int channels = 1, int format = SF_FORMAT_WAV | SF_FORMAT_FLOAT) const {
    SF_INFO info{.samplerate = rate, .channels = channels, .format = format};
    SNDFILE* file = sf_open(path(name).c_str(), SFM_WRITE, &info);
    QVERIFY2(file != nullptr, sf_strerror(nullptr));
    sf_write_float(file, samples.data(), std::ssize(samples));
    sf_close(file);
  }

  Job job(const std::vector<std::string>& overrides = {}) const {
    return parseJob("data.sources.a.path = 'a.jsonl'\nmodel.encoders.vit.patch = 4\n[model.encoders.whisper]",
                    path("job.toml"), overrides);
  }

private:
  QTemporaryDir folder_;
};

inline SampleShape shapeOf(const Dataset& dataset, std::int64_t index) {
  return dataset.part(0, index).value().shape;
}

/// The first slot's input rows.
template <class Value>
std::vector<Value> rowsOf(const Job& job, const Dataset& dataset, std::int64_t index) {
  const SampleShape shape = shapeOf(dataset, index);
  const MediaSlot& slot = shape.media.at(0);
  std::vector<Value> rows(slot.positions * inputFeatures(job.encoders[slot.encoder]));
  dataset.decode(shape, slot, std::as_writable_bytes(std::span(rows)));
  return rows;
}

}  // namespace weft

#define VERIFY_FAILS(Error, part, ...)               \
  do {                                               \
    QString what = "Nothing was thrown";             \
    try {                                            \
      __VA_ARGS__;                                   \
    } catch (const Error& error) {                   \
      what = error.what();                           \
    }                                                \
    QVERIFY2(what.contains(part), qPrintable(what)); \
  } while (false)
