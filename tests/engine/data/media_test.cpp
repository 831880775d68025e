#include "engine/data/media.h"

#include <webp/encode.h>

#include <QProcess>
#include <cmath>
#include <numbers>
#include <random>

#include "engine/data/picture.h"
#include "tests/engine/data/data_folder.h"

// It needs <cstdio> first.
#include <jpeglib.h>

namespace weft {
namespace {
using Bytes = std::vector<std::uint8_t>;

/// The input rows of one file.
template <class Value>
std::vector<Value> decoded(const DataFolder& folder, const std::string& file,
                           const std::vector<std::string>& overrides = {}) {
  folder.write("a.jsonl", fmt::format(R"({{"text": "<{0}>", "{0}s": ["{1}"]}})",
                                      sizeof(Value) == 1 ? "image" : "audio", file));
  const Job job = folder.job(overrides);
  return rowsOf<Value>(job, Dataset(job), 0);
}

Bytes repeated(const Bytes& pixel, int count) {
  Bytes pixels;
  for (int i = 0; i < count; ++i) pixels.insert(pixels.end(), pixel.begin(), pixel.end());
  return pixels;
}

/// NaN if any difference is, or if the sizes differ.
template <class A, class B>
double largestDifference(const std::vector<A>& a, const std::vector<B>& b) {
  double largest = a.size() == b.size() ? 0 : NAN;
  for (std::size_t i = 0; i < a.size() && !std::isnan(largest); ++i)
    largest = std::max(std::abs(static_cast<double>(a[i]) - b[i]), largest);
  return largest;
}

/// Rows are RGB or CMYK; all are `row` but those of the lower half, which are black if `orientation` is
/// given.
std::string jpegOf(Bytes row, int height, int channels = 3, std::uint8_t orientation = 0) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = row.size() / channels;
  jpeg.image_height = height;
  jpeg.input_components = channels;
  jpeg.in_color_space = channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  jpeg_write_marker(&jpeg, JPEG_COM, Bytes(50000).data(), 50000);  // Pushes the size far into the file.
  const Bytes exif{'E', 'x', 'i', 'f',  0, 0, 'M', 'M', 0, 42, 0, 0,           0, 8,
                   0,   1,   1,   0x12, 0, 3, 0,   0,   0, 1,  0, orientation, 0, 0};
  jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif.data(), exif.size());
  JSAMPROW line = row.data();
  for (int y = 0; y < height; ++y) {
    if (orientation > 0 && y == height / 2) std::ranges::fill(row, 0);
    jpeg_write_scanlines(&jpeg, &line, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

/// Half a second of two tones that fade in and out.
std::vector<float> chord(int rate, int channels) {
  std::vector<float> samples;
  for (int i = 0; i < rate / 2; ++i) {
    const double turn = 2 * std::numbers::pi * i / rate;
    samples.insert(samples.end(), channels,
                   static_cast<float>(std::sin(turn) * (std::sin(440 * turn) + std::sin(6000 * turn)) / 4));
  }
  return samples;
}

}  // namespace

class MediaTest : public QObject {
  Q_OBJECT
  const QProcessEnvironment environment_ = QProcessEnvironment::systemEnvironment();

private slots:
  void sizesSlots() {
    const EncoderConfig vit{.maxPositions = 256}, whisper{.modality = Modality::Audio, .maxPositions = 102};
    const auto grid = [&](std::uint32_t width, std::uint32_t height) {
      const MediaSlot slot = slotFor(vit, {width, height}, 1000);
      return std::pair(slot.gridWidth, slot.positions / slot.gridWidth);
    };
    QCOMPARE(grid(100, 50), std::pair(6, 4));
    QCOMPARE(grid(1, 1), std::pair(2, 2));
    QCOMPARE(grid(4000, 1000), std::pair(32, 8));
    QCOMPARE(grid(100000, 3), std::pair(128, 2));
    QCOMPARE(grid(3, 100000), std::pair(2, 128));
    QCOMPARE(slotFor(whisper, {16000}, 1000).positions, 52);
    QCOMPARE(slotFor(whisper, {160000}, 1000).positions, 100);
  }

  void ordersPatchesByToken() {
    const DataFolder folder;
    const Bytes grey{0, 1, 4, 5, 2, 3, 6, 7};
    folder.writePng("p.png", 4, 2, PNG_FORMAT_GRAY, grey.data());
    const Bytes rows = decoded<std::uint8_t>(folder, "p.png", {"model.encoders.vit.patch=1"});
    for (int i = 0; i < 24; ++i) QCOMPARE(rows.at(i), i / 3);
  }

  void decodesEveryKindOfPicture() {
    const DataFolder folder;
    const Bytes halfRed{255, 0, 0, 128}, pink = repeated({255, 127, 127}, 64);
    folder.writePng("alpha.png", 8, 8, PNG_FORMAT_RGBA, repeated(halfRed, 64).data());
    QCOMPARE(decoded<std::uint8_t>(folder, "alpha.png"), pink);
    folder.writePng("palette.png", 8, 8, PNG_FORMAT_RGBA_COLORMAP, Bytes(64).data(), halfRed);
    QCOMPARE(decoded<std::uint8_t>(folder, "palette.png"), pink);
    folder.writePng("deep.png", 9, 7, PNG_FORMAT_LINEAR_Y, std::vector<std::uint16_t>(63, 0x4040).data());
    QCOMPARE(decoded<std::uint8_t>(folder, "deep.png"), Bytes(192, 0x40));

    std::uint8_t* webp = nullptr;
    const std::size_t size = WebPEncodeLosslessRGBA(repeated(halfRed, 64).data(), 8, 8, 32, &webp);
    folder.write("webp.png", std::string(webp, webp + size));
    WebPFree(webp);
    QCOMPARE(decoded<std::uint8_t>(folder, "webp.png"), pink);

    const std::string jpeg = jpegOf(repeated({255, 127, 127}, 300), 300);
    folder.write("p.jpg", jpeg);
    QCOMPARE(probePicture(OpenFile(folder.path("p.jpg"))), (PictureSize{300, 300}));
    QVERIFY(largestDifference(decoded<std::uint8_t>(folder, "p.jpg", {"model.encoders.vit.max_positions=4"}),
                              pink) <= 2);
    folder.write("inks.jpg", jpegOf(repeated({255, 128, 0, 128}, 8), 8, 4));
    QVERIFY(largestDifference(decoded<std::uint8_t>(folder, "inks.jpg"), repeated({128, 64, 0}, 64)) <= 2);
    folder.write("cut.jpg", jpeg.substr(0, jpeg.size() - 200));
    VERIFY_FAILS(MediaError, "Premature end", decoded<std::uint8_t>(folder, "cut.jpg"));
  }

  void turnsPhotosUpright() {
    const DataFolder folder;
    Bytes row(32 * 3);
    std::fill_n(row.begin(), 16 * 3, 255);
    // Where EXIF says that the stored top left corner belongs: 0 and 1 on top, 2 and 3 below.
    const std::array corners{0, 1, 3, 2, 0, 1, 3, 2};
    for (std::uint8_t orientation = 1; orientation <= 8; ++orientation) {
      folder.write("p.jpg", jpegOf(row, 16, 3, orientation));
      const OpenFile file(folder.path("p.jpg"));
      const PictureSize size = orientation < 5 ? PictureSize{32, 16} : PictureSize{16, 32};
      QCOMPARE(probePicture(file), size);
      const Picture picture = decodePicture(file, size);
      QCOMPARE(picture.size, size);
      const Picture quarters = resized(picture, {2, 2});
      for (int corner = 0; corner < 4; ++corner)
        QCOMPARE(quarters.pixels[corner * kPixelBytes] > 128, corner == corners[orientation - 1]);
    }
  }

  void decodesAudioAtAnyRate_data() {
    QTest::addColumn<int>("rate");
    QTest::addColumn<int>("channels");
    QTest::addColumn<int>("format");
    QTest::newRow("wav") << 44100 << 2 << (SF_FORMAT_WAV | SF_FORMAT_PCM_16);
    QTest::newRow("flac") << 48000 << 6 << (SF_FORMAT_FLAC | SF_FORMAT_PCM_24);
  }
  void decodesAudioAtAnyRate() {
    QFETCH(int, rate);
    QFETCH(int, channels);
    QFETCH(int, format);
    const DataFolder folder;
    folder.writeAudio("plain", chord(16000, 1));
    folder.writeAudio("other", chord(rate, channels), rate, channels, format);
    const double difference =
        largestDifference(decoded<float>(folder, "other"), decoded<float>(folder, "plain"));
    QVERIFY2(difference <= 0.01, qPrintable(QString::number(difference)));
  }

  void refusesAudioThatIsNotFinite() {
    const DataFolder folder;
    folder.writeAudio("c.wav", {0, NAN, 0});
    VERIFY_FAILS(MediaError, "not finite", decoded<float>(folder, "c.wav"));
  }

  void damagedFilesOnlyThrow() {
    const DataFolder folder;
    folder.writeGreyPng("png", 40, 30);
    folder.write("jpeg", jpegOf(repeated({1, 2, 3}, 40), 30));
    folder.writeAudio("wav", chord(8000, 1), 8000);
    folder.writeAudio("ogg", chord(8000, 1), 8000, 1, SF_FORMAT_OGG | SF_FORMAT_VORBIS);
    std::mt19937 random(1);
    int refused = 0;
    for (const std::string name : {"png", "jpeg", "wav", "ogg"})
      for (int round = 0; round < (qEnvironmentVariableIsSet("WEFT_FULL_TESTS") ? 2000 : 50); ++round) {
        std::string bytes = OpenFile(folder.path(name)).read(0, 1 << 20);
        const std::size_t at = name == "jpeg" ? bytes.size() - 1 - random() % 700 : random() % 60;
        bytes[at] = static_cast<char>(random());
        folder.write("damaged", bytes.substr(0, round % 3 == 0 ? random() % bytes.size() : bytes.size()));
        const EncoderConfig encoder{.modality =
                                        name == "wav" || name == "ogg" ? Modality::Audio : Modality::Image};
        try {
          const OpenFile file(folder.path("damaged"));
          const MediaSlot slot = slotFor(encoder, probeMedia(file, encoder.modality), 16);
          std::vector<std::byte> rows(slot.positions * inputRowBytes(encoder));
          writeRows(file, encoder, slot, rows);
        } catch (const MediaError&) {
          ++refused;
        }
      }
    QVERIFY(refused > 100);
  }

  void matchesTransformersAndTorch() {
    const DataFolder folder;
    std::mt19937 random(2);
    std::vector<float> samples = chord(16000, 1);
    for (float& sample : samples) sample += static_cast<float>(random() % 201) / 10000 - 0.01F;
    Picture picture{{97, 23}, Bytes(97 * 23 * kPixelBytes)};
    std::ranges::generate(picture.pixels, [&] { return static_cast<std::uint8_t>(random()); });
    folder.writeAudio("c.wav", samples);
    folder.write("samples", {reinterpret_cast<const char*>(samples.data()), samples.size() * sizeof(float)});
    folder.write("pixels", std::string(picture.pixels.begin(), picture.pixels.end()));

    QProcess oracle;
    oracle.setProcessEnvironment(environment_);
    oracle.setProcessChannelMode(QProcess::MergedChannels);
    oracle.start(WEFT_SOURCE_DIR "/tests/reference/python",
                 {WEFT_SOURCE_DIR "/tests/reference/preprocess.py", folder.path("").c_str()});
    QVERIFY(oracle.waitForFinished(-1));
    if (oracle.exitCode() == 77) QSKIP(oracle.readAll());
    QVERIFY2(oracle.exitCode() == 0, oracle.readAll());
    const auto expected = [&](const std::string& name) {
      std::vector<float> values(std::filesystem::file_size(folder.path(name)) / sizeof(float));
      std::ifstream(folder.path(name), std::ios::binary)
          .read(reinterpret_cast<char*>(values.data()), std::ssize(values) * 4);
      return values;
    };
    QVERIFY(largestDifference(decoded<float>(folder, "c.wav"), expected("mel80")) <= 1e-4);
    QVERIFY(largestDifference(decoded<float>(folder, "c.wav", {"model.encoders.whisper.mels=128"}),
                              expected("mel128")) <= 1e-4);
    QVERIFY(largestDifference(resized(picture, {20, 32}).pixels, expected("resized")) <= 0.501);
  }
};

}  // namespace weft

QTEST_GUILESS_MAIN(weft::MediaTest)
#include "media_test.moc"
