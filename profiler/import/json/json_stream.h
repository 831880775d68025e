#pragma once
#include <vector>

#include "profiler/import/bytes/byte_source.h"
#include "profiler/import/json/json_cursor.h"

namespace weft {

/// The most that one event, or one item of any other top-level member, may take.
inline constexpr std::size_t kMaxJsonPieceBytes = std::size_t{64} << 20;

/// Reads a JSON document of any size through a window that holds at least one piece of it, such as an event.
/// JsonCut from it means that the input has ended.
class JsonStream {
public:
  explicit JsonStream(ByteSource& source, std::size_t windowBytes = 1 << 18)
      : source_(source), window_(windowBytes) {}

  /// Calls `parse(JsonCursor&)`, again if the window was too short or strict quotes made no sense, and moves
  /// past what it read. Views into the text last until the next call. After a JsonFault, the stream has not
  /// moved.
  template <class Parse>
  void read(const Parse& parse) {
    for (auto quotes = JsonCursor::Quotes::Strict;;) {
      try {
        JsonCursor cursor(unread(), ended_, quotes);
        parse(cursor);
        at_ = static_cast<std::size_t>(cursor.position() - window_.data());
        repairs_ += cursor.repairs();
        return;
      } catch (const JsonCut&) {
        if (!ended_) {
          readMore();
          continue;
        }
        if (quotes == JsonCursor::Quotes::Lenient) throw;
      } catch (const JsonFault&) {
        if (quotes == JsonCursor::Quotes::Lenient) throw;
      }
      quotes = JsonCursor::Quotes::Lenient;
    }
  }

  /// The next character that is not a space, or 0 at the end.
  char peek();
  bool take(char wanted);
  /// Moves to the next item of an object or array, or past its `closer`, forgiving any number of commas.
  bool nextItem(char closer, bool first);
  std::string key();
  /// The next value, as JsonCursor::copyValue gives it.
  std::string value(JsonCursor::Place place);
  /// Passes a member's value, which may be far larger than the window.
  void skipMember();
  /// Moves one byte on, and then to the next place whose following text, at least `lookahead` bytes unless
  /// the input ends, `accepts` takes.
  void skipUntil(bool (*accepts)(std::string_view), std::size_t lookahead);

  /// In the text, after any decompression.
  std::int64_t offset() const { return discarded_ + static_cast<std::int64_t>(at_); }
  std::int64_t repairs() const { return repairs_; }

private:
  std::string_view unread() const { return {window_.data() + at_, filled_ - at_}; }
  void readMore();
  void skipString();

  ByteSource& source_;
  std::vector<char> window_;
  std::size_t at_ = 0, filled_ = 0;
  bool ended_ = false;
  std::int64_t discarded_ = 0, repairs_ = 0;
};

}  // namespace weft
