#include "app/cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "profiler/analysis/utf8_character.h"

namespace weft {
namespace {

constexpr std::chrono::seconds kPlainLineInterval{2};
constexpr std::string_view kEraseLine = "\r\x1b[K";

/// Replaces each invalid or control character with what `spell` returns for it.
template <typename Spell>
std::string replaceUnprintable(std::string_view text, Spell spell) {
  std::string result;
  while (!text.empty()) {
    const Character next = firstCharacter(text);
    if (next.valid && !next.isControl())
      result += next.bytes;
    else
      result += spell(next);
    text.remove_prefix(next.bytes.size());
  }
  return result;
}

std::string asHex(const Character& character) { return fmt::format("\\x{:02x}", unsigned{character.code}); }

std::size_t widthOf(std::string_view text) {
  return text.size() - std::ranges::count_if(text, isContinuation);
}

void write(std::FILE* stream, std::string_view text) { std::fwrite(text.data(), 1, text.size(), stream); }

bool canRewriteLines() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

/// A line that wraps could not be erased.
std::string_view cutToTerminal(std::string_view line) {
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return line;
  std::size_t end = std::min<std::size_t>(line.size(), size.ws_col - 1);
  while (end > 0 && end < line.size() && isContinuation(line[end])) --end;
  return line.substr(0, end);
}

}  // namespace

std::string escapeControls(std::string_view text) {
  return replaceUnprintable(text, [](const Character& character) {
    return character.code == '\n' || character.code == '\t' ? std::string(character.bytes) : asHex(character);
  });
}

std::string escapeToOneLine(std::string_view text) {
  return replaceUnprintable(text, [](const Character& character) -> std::string {
    if (character.code == '\n') return "\\n";
    return character.code == '\t' ? "\\t" : asHex(character);
  });
}

void printResult(std::string_view text) { write(stdout, escapeControls(text)); }

void printJson(std::string_view json) {
  write(stdout, replaceUnprintable(json, [](const Character& character) {
          if (character.code < 0x20) return std::string(character.bytes);  // White space between values.
          return fmt::format("\\u{:04x}", character.valid ? unsigned{character.code} : 0xFFFDU);
        }));
}

void printTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], widthOf(escapeToOneLine(row[at])));
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::string cell = escapeToOneLine(row[at]);
      line += cell;
      if (at + 1 < row.size()) line.append(widths[at] + 2 - widthOf(cell), ' ');
    }
    write(stdout, line + '\n');
  }
}

void flushResults() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw std::runtime_error(fmt::format("Cannot write the result: {}.", std::strerror(errno)));
}

void printNote(std::string_view text) {
  std::fflush(stdout);
  write(stderr, escapeControls(text) + (text.ends_with('\n') ? "" : "\n"));
}

ProgressLine::ProgressLine() : terminal_(canRewriteLines()) {}

void ProgressLine::show(const std::string& text) {
  const auto now = std::chrono::steady_clock::now();
  if (text == shown_ || (!terminal_ && now < nextPlainLine_)) return;
  shown_ = text;
  nextPlainLine_ = now + kPlainLineInterval;
  const std::string line = escapeToOneLine(text);
  write(stderr, terminal_ ? fmt::format("{}{}", kEraseLine, cutToTerminal(line)) : line + '\n');
}

void ProgressLine::note(std::string_view text) {
  clear();
  printNote(text);
}

void ProgressLine::clear() {
  if (!terminal_ || shown_.empty()) return;
  write(stderr, kEraseLine);
  shown_.clear();
}

}  // namespace weft
