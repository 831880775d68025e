#pragma once
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

inline constexpr std::string_view kNsightWork = "work";

/// Gives start, end, global id, device, stream, NVTX type, name, correlation and bytes, and then `arguments`.
struct NsightQuery {
  std::string sql;
  std::vector<std::string_view> arguments;
};

/// A table of an Nsight Systems export whose rows are spans.
struct NsightTable {
  using HasColumn = std::function<bool(std::string_view)>;

  std::string_view name, category;
  std::string_view row;  ///< Which of a GPU stream's tracks it goes on; empty for a host thread's.
  /// The first of these that is not NULL names a span. Each is SQL that needs the column before it.
  std::vector<std::pair<std::string_view, std::string_view>> naming;
  std::vector<std::string_view> arguments;

  /// Columns vary by version, and those that are absent read as NULL.
  NsightQuery query(const HasColumn& has) const;
};

std::span<const NsightTable> nsightTables();

enum class NvtxShape : std::uint8_t {
  Nested,  ///< Pushed and popped.
  Free,    ///< Started and ended, on any thread.
  Mark,
  Naming,  ///< Names a domain, category or thread.
};
NvtxShape nvtxShape(std::int64_t eventType);

}  // namespace weft
