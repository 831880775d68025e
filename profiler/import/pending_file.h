#pragma once
#include <cstdint>
#include <filesystem>

namespace weft {

/// A place beside `target` to write in, so that the target appears whole or not at all.
class PendingFile {
public:
  enum class IfExists : std::uint8_t { Refuse, Replace };

  /// Throws std::invalid_argument if the target cannot be written.
  PendingFile(std::filesystem::path target, IfExists ifExists);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  /// No file is there yet.
  std::filesystem::path path() const { return folder_ / target_.filename(); }
  void publish();

private:
  void checkTarget() const;

  std::filesystem::path target_, folder_;
  IfExists ifExists_;
};

}  // namespace weft
