#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct SpoolSource {
  int rank = 0;
  std::int64_t pid = 0;
  std::string host;
};

struct SpoolRecord {
  int stream = 0;
  std::uint16_t type = 0;
  std::string_view payload;  ///< For a spool::FieldReader; it lasts only for the call.
};

/// The type of an empty record that stands for those of its stream that were discarded before they were read.
inline constexpr std::uint16_t kGapRecord = 0;

class SpoolFile;

/// Follows a spool that may still be growing. It keeps no file open, so thousands can be followed at once.
class SpoolReader {
public:
  explicit SpoolReader(std::filesystem::path path) : path_(std::move(path)) {}

  /// Who writes it, or nothing while it is still being created.
  /// Throws std::invalid_argument if the file is no spool or is of a newer format.
  const std::optional<SpoolSource>& source();

  using Handler = std::function<void(const SpoolRecord&)>;
  /// Hands over the records that are new since the last call, each stream's in order. A stream ends at a
  /// damaged record, so only a kGapRecord marks a hole. It stops early, and returns true, after taking
  /// up `maxChunks` new chunks. The records of a companion come last.
  bool poll(const Handler& onRecord, std::uint64_t maxChunks = UINT64_MAX);
  /// Which of the spool and its companion stopped early.
  struct Backlog {
    bool own = false, companion = false;
  };
  /// The same with a limit for each, so that neither need run ahead of the other.
  Backlog pollEach(const Handler& onRecord, std::uint64_t maxOwnChunks, std::uint64_t maxCompanionChunks);

  const std::filesystem::path& path() const { return path_; }
  bool hasCompanion() const { return !companion_.empty(); }
  /// Records that the writer had no room for.
  std::uint64_t dropped() const { return dropped_ + (companion_.empty() ? 0 : companion_[0].dropped_); }
  /// Places at which the file was damaged or cut short.
  int damaged() const { return damaged_ + (companion_.empty() ? 0 : companion_[0].damaged_); }

  /// Lets another reader of a spool without a companion go on from where this one stands.
  std::vector<std::int64_t> bookmark() const;
  void resume(const std::vector<std::int64_t>& bookmark);

private:
  struct Cursor {
    std::uint64_t offset = 0;
    bool damaged = false;
  };
  void markDamaged(Cursor& cursor);
  bool pollOwn(const Handler& onRecord, std::uint64_t maxChunks);
  void drain(const SpoolFile& file, Cursor& cursor, int stream, const Handler& onRecord);

  std::filesystem::path path_;
  std::optional<SpoolSource> source_;
  std::map<int, Cursor> cursors_;  ///< Into each stream's newest chunk.
  std::uint64_t chunks_ = 0, dropped_ = 0;
  int damaged_ = 0;
  bool ended_ = false;                  ///< A chunk's own header was lost, and any stream may have had it.
  std::vector<SpoolReader> companion_;  ///< At most one.
};

}  // namespace weft
