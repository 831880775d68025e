#include "profiler/capture/capture_settings.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <stdexcept>

namespace weft::capture {
namespace {

constexpr const char* kRequestFile = "request";

}  // namespace

std::optional<std::int64_t> wholeNumber(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 0) return std::nullopt;
  return value;
}

std::string environmentText(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Window parseWindow(std::string_view text) {
  if (text == "all") return {};
  if (text == "none") return {Window::Kind::None};
  if (text.starts_with('+')) {
    if (const auto count = wholeNumber(text.substr(1)); count > 0) return {Window::Kind::Next, 0, *count - 1};
  } else if (const auto first = wholeNumber(text.substr(0, text.find(':')))) {
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) return {Window::Kind::Steps, *first, *first};
    if (colon + 1 == text.size()) return {Window::Kind::Steps, *first};
    if (const auto last = wholeNumber(text.substr(colon + 1)); last >= first)
      return {Window::Kind::Steps, *first, *last};
  }
  throw std::invalid_argument(
      fmt::format("'{}' does not say which steps to capture. Use 10:12 (both included), 10, 10: (from there "
                  "on), +3 (the next three), all or none.",
                  text));
}

void requestWindow(const std::filesystem::path& folder, std::string_view window) {
  parseWindow(window);
  const std::string text =
      fmt::format("{}\n{}\n", window, std::chrono::system_clock::now().time_since_epoch().count());
  std::string draft = folder / "request-XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  const bool done = file >= 0 && write(file, text.data(), text.size()) == std::ssize(text) &&
                    rename(draft.c_str(), (folder / kRequestFile).c_str()) == 0;
  const int error = errno;
  if (file >= 0) close(file);
  if (!done)
    throw std::runtime_error(
        fmt::format("Cannot leave a request in '{}': {}. Run this as the job's owner, on the job's machine.",
                    folder.string(), std::generic_category().message(error)));
}

std::string readRequest(const std::filesystem::path& folder) {
  const int file = open((folder / kRequestFile).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return {};
  std::array<char, 128> text{};
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

bool hasCudaDriver() { return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr; }

}  // namespace weft::capture
