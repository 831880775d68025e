#pragma once
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

// How a launcher tells the capture library what to do.
namespace weft::capture {

inline constexpr const char* kFolderVariable = "WEFT_CAPTURE_FOLDER";
inline constexpr const char* kLibraryVariable = "WEFT_CAPTURE_LIBRARY";
inline constexpr const char* kWindowVariable = "WEFT_CAPTURE_STEPS";
inline constexpr const char* kStepRangeVariable = "WEFT_CAPTURE_STEP_RANGE";
inline constexpr const char* kLimitVariable = "WEFT_CAPTURE_LIMIT_MIB";
inline constexpr const char* kRankVariable = "WEFT_RANK";
inline constexpr const char* kCuptiVariable = "WEFT_CUPTI";
/// What a recording's folder of spools is called, and the key of a run's metadata that holds its path.
inline constexpr const char *kFolderName = "weft-capture", *kFolderKey = "capture_folder";
inline constexpr int kDefaultLimitMib = 4096, kMaxLimitMib = 1'000'000;
inline constexpr int kMaxRanks = 1 << 20;

/// Which steps to capture.
struct Window {
  enum class Kind : std::uint8_t { All, None, Steps, Next };
  Kind kind = Kind::All;
  std::int64_t first = 0, last = std::numeric_limits<std::int64_t>::max();  ///< Next counts from the next.
  bool operator==(const Window&) const = default;
};

/// Reads "all", "none", "7", "7:9", "7:" or "+3". Throws std::invalid_argument.
Window parseWindow(std::string_view text);

/// Empty if it is not set.
std::string environmentText(const char* name);
/// Nothing unless all of `text` is a number from 0 up.
std::optional<std::int64_t> wholeNumber(std::string_view text);

/// Asks every process that records into `folder` to capture `window`. Throws std::invalid_argument for a
/// bad window, and std::runtime_error if the request cannot be written.
void requestWindow(const std::filesystem::path& folder, std::string_view window);
/// The latest request, as a window and a second line that no other request has; empty if there was none.
std::string readRequest(const std::filesystem::path& folder);

/// Whether NVIDIA's driver library can be loaded.
bool hasCudaDriver();
inline constexpr std::string_view kNoDriver = "there is no NVIDIA driver (libcuda.so.1) on this machine.";
inline std::string noKernelsBecause(std::string_view cause) {
  return std::string("Kernels, copies and CUDA calls are not recorded: ").append(cause);
}

}  // namespace weft::capture
