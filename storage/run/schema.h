#pragma once
#include <array>
#include <span>

#include "storage/run/database.h"

namespace weft {

inline constexpr std::int64_t kRunApplicationId = 0x57454654;  // "WEFT"

/// Entry i is the SQL that turns format i + 1 into format i + 2.
inline constexpr std::array<std::string_view, 0> kRunMigrations{};
inline constexpr int kRunFormatVersion = static_cast<int>(kRunMigrations.size()) + 1;

/// Limits that keep all arithmetic on times and ranks from overflowing.
inline constexpr std::int64_t kMaxTimeNs = (std::int64_t{1} << 62) - 1;
inline constexpr int kMaxRanks = 1 << 20;
inline constexpr int kMaxDepth = 4096;

/// Bits of `event.flags`.
inline constexpr int kUnfinishedFlag = 1, kInstantFlag = 2, kPassiveFlag = 4;

/// A writer on another machine that has not committed for so long is taken for dead.
inline constexpr int kSilentWriterSeconds = 600;

void createRunSchema(const Database& database);

/// Opens a run file for reading, or throws std::invalid_argument with the cause. A file of an older format is
/// migrated in a temporary copy.
std::unique_ptr<Database> openRunFile(const std::filesystem::path& path,
                                      std::span<const std::string_view> migrations = kRunMigrations);

}  // namespace weft
