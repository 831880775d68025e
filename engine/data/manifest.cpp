#include "engine/data/manifest.h"

#include <fmt/format.h>
#include <simdjson.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <stdexcept>

#include "engine/job/spelling.h"

namespace weft {
namespace {
namespace fs = std::filesystem;

constexpr std::size_t kBlockBytes = 1 << 20, kMaxLineBytes = 64 << 20, kMaxMediaInSample = 65536;
constexpr std::string_view kBom = "\xEF\xBB\xBF";
constexpr std::string_view kExample = R"({"text": "<image> A red apple.", "images": ["apple.png"]})";

struct MediaKind {
  std::string_view marker, key, singularKey;
  std::optional<Modality> modality;
};
constexpr std::array<MediaKind, 3> kMediaKinds{{{"<image>", "images", "image", Modality::Image},
                                                {"<audio>", "audios", "audio", Modality::Audio},
                                                {"<video>", "videos", "video", std::nullopt}}};

/// The fields of a line that Weft reads. They point into the parser.
struct Fields {
  std::optional<std::string_view> text;
  std::array<std::vector<std::string_view>, kMediaKinds.size()> files;
  bool plain = false;
};

[[noreturn]] void refuse(const std::string& message) { throw std::invalid_argument(message); }

void readFiles(simdjson::dom::element value, std::string_view key, std::vector<std::string_view>& files) {
  if (!files.empty()) refuse(fmt::format("\"{}\" is given twice. Put its files in one list.", key));
  const auto add = [&](simdjson::dom::element item) {
    std::string_view file;
    if (item.get(file) != simdjson::SUCCESS || file.empty() || file.find('\0') != std::string_view::npos)
      refuse(fmt::format("\"{}\" must be a list of file names, as in {}", key, kExample));
    files.push_back(file);
  };
  if (simdjson::dom::array items; value.get(items) == simdjson::SUCCESS)
    for (const simdjson::dom::element item : items) add(item);
  else
    add(value);
  if (files.size() > kMaxMediaInSample)
    refuse(fmt::format("\"{}\" lists more than {} files, which is the limit. Split the sample.", key,
                       kMaxMediaInSample));
}

std::string syntaxFault(std::string_view line, simdjson::error_code error) {
  if (error == simdjson::UTF8_ERROR) return "This line is not UTF-8. Save the manifest as UTF-8.";
  if (line.starts_with('['))
    return "This is a JSON array, and a manifest has one object on each line. Convert it with: jq -c '.[]'";
  if (!line.starts_with('{'))
    return fmt::format("This line starts `{:.20}` and not with {{. Remove all lines but samples, such as {}",
                       line, kExample);
  if (line.find("}\r") != std::string_view::npos)
    return "Lines end with CR alone. Save the manifest with LF or CRLF.";
  if (line.ends_with("},") || line.ends_with(",}") || line.ends_with(", }"))
    return "This line has a comma too many at its end. Remove it.";
  return fmt::format("This line is not one whole JSON object ({}). Write each sample on one line, as in {}",
                     simdjson::error_message(error), kExample);
}

Fields readFields(simdjson::dom::parser& parser, std::string_view line) {
  simdjson::dom::object object;
  const simdjson::error_code error = parser.parse(line.data(), line.size()).get(object);
  if (error != simdjson::SUCCESS) refuse(syntaxFault(line, error));
  Fields fields;
  for (const auto [name, value] : object) {
    if (value.is_null()) continue;
    const std::string key = folded(trimmed(name));
    if (key == "text") {
      if (fields.text) refuse("\"text\" is given twice. Keep one.");
      if (value.get(fields.text.emplace()) != simdjson::SUCCESS)
        refuse("\"text\" must be a string in quotes.");
    }
    if (key == "plain" && value.get(fields.plain) != simdjson::SUCCESS)
      refuse("\"plain\" must be true or false.");
    for (std::size_t kind = 0; kind < kMediaKinds.size(); ++kind)
      if (key == kMediaKinds[kind].key || key == kMediaKinds[kind].singularKey)
        readFiles(value, kMediaKinds[kind].key, fields.files[kind]);
  }
  if (!fields.text) refuse(fmt::format("This sample has no \"text\". A sample looks like {}", kExample));
  return fields;
}

fs::path resolve(const fs::path& folder, std::string_view file) {
  fs::path path = folder / file;
  std::error_code ignored;
  if (file.find('\\') == std::string_view::npos || fs::exists(path, ignored)) return path;
  std::string fromWindows(file);
  std::ranges::replace(fromWindows, '\\', '/');
  return folder / fromWindows;
}

ManifestSample matchMarkers(const Fields& fields, const fs::path& folder) {
  ManifestSample sample;
  std::array<std::size_t, kMediaKinds.size()> markers{};
  std::string_view rest = fields.text.value_or("");
  for (std::size_t open = 0; !fields.plain && (open = rest.find('<', open)) != std::string_view::npos;) {
    const auto* found = std::ranges::find_if(
        kMediaKinds, [&](const MediaKind& kind) { return rest.substr(open).starts_with(kind.marker); });
    if (found == kMediaKinds.end()) {
      ++open;
      continue;
    }
    sample.text += rest.substr(0, open);
    rest.remove_prefix(open + found->marker.size());
    open = 0;
    const std::size_t kind = found - kMediaKinds.begin(), item = markers[kind]++;
    if (found->modality && item < fields.files[kind].size())
      sample.media.push_back({*found->modality, static_cast<std::uint32_t>(sample.text.size()),
                              resolve(folder, fields.files[kind][item])});
  }
  sample.text += rest;
  for (std::size_t kind = 0; kind < kMediaKinds.size(); ++kind) {
    const MediaKind& media = kMediaKinds[kind];
    const std::size_t files = fields.files[kind].size();
    if (!media.modality && files > 0)
      refuse("Video is not supported in this version. Remove the sample, or list its frames as images.");
    if (markers[kind] != files)
      refuse(fmt::format(
          "The text has {} {} marker(s) and \"{}\" lists {} file(s). Give each file one marker{}.",
          markers[kind], media.marker, media.key, files,
          files == 0 ? ", or add \"plain\": true if the marker is only text" : ""));
  }
  return sample;
}

}  // namespace

Manifest::Manifest(const SourceConfig& source) : path_(source.path), folder_(path_.parent_path()) {
  try {
    file_ = std::make_unique<OpenFile>(path_);
  } catch (const std::runtime_error& error) {
    refuse(fmt::format(
        "{0}: {1}. Set data.sources.{2}.path to a JSON Lines manifest, or data.sources.{2}.weight to 0.",
        path_.string(), error.what(), source.name));
  }
  checkFormat();
}

void Manifest::checkFormat() const {
  const std::string head = file_->read(0, 512);
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF"))
    refuse(place(1) + ": This file is saved as UTF-16. Save it as UTF-8.");
  if (head.find('\0') != std::string::npos)
    refuse(place(1) +
           ": This is not UTF-8 text. A manifest is JSON Lines; unpack it first if it is compressed.");
}

std::uint64_t Manifest::contentHash() const {
  std::uint64_t hash = 0;
  for (std::uint64_t offset = 0; offset < size(); offset += kBlockBytes) {
    const std::string block = file_->read(offset, kBlockBytes);
    hash = XXH3_64bits_withSeed(block.data(), block.size(), hash);
  }
  return hash;
}

void Manifest::forEachLine(const std::function<void(const ManifestLine&)>& visit) const {
  std::string pending;  // Starts at `offset`.
  std::uint64_t offset = 0;
  std::uint32_t number = 1;
  for (bool last = false; !last;) {
    const std::string block = file_->read(offset + pending.size(), kBlockBytes);
    last = block.empty();
    std::size_t start = 0, end = pending.size();
    pending += last ? std::string_view("\n") : block;
    for (; (end = pending.find('\n', end)) != std::string::npos; start = ++end, ++number) {
      std::string_view line = std::string_view(pending).substr(start, end - start);
      // Files that were joined with cat keep each one's mark.
      if (line.starts_with(kBom)) line.remove_prefix(kBom.size());
      line = trimmed(line);
      if (number == std::numeric_limits<std::uint32_t>::max())
        refuse(place(number) +
               ": This is the most lines that a manifest may have. Split it into several sources.");
      if (!line.empty()) visit({line, offset + (line.data() - pending.data()), number});
    }
    offset += start;
    pending.erase(0, start);
    if (pending.size() > kMaxLineBytes)
      refuse(place(number) +
             ": This line is longer than 64 MiB, which is the limit. Write one sample on each line.");
  }
}

std::string Manifest::lineAt(std::uint64_t offset, std::uint64_t end) const {
  const std::string bytes =
      file_->read(offset, std::min<std::uint64_t>(end - offset, kMaxLineBytes + kBlockBytes));
  return std::string(trimmed(std::string_view(bytes).substr(0, bytes.find('\n'))));
}

ManifestSample Manifest::parse(std::string_view line, std::uint32_t number) const {
  try {
    simdjson::dom::parser parser;
    return matchMarkers(readFields(parser, line), folder_);
  } catch (const std::invalid_argument& error) {
    refuse(fmt::format("{}: {}", place(number), error.what()));
  }
}

std::string Manifest::place(std::uint32_t line) const { return fmt::format("{}:{}", path_.string(), line); }

}  // namespace weft
