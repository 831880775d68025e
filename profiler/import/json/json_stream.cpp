#include "profiler/import/json/json_stream.h"

#include <cstring>

namespace weft {

void JsonStream::readMore() {
  std::memmove(window_.data(), window_.data() + at_, filled_ - at_);
  discarded_ += static_cast<std::int64_t>(at_);
  filled_ -= at_;
  at_ = 0;
  if (filled_ >= kMaxJsonPieceBytes) throw JsonFault("it is larger than 64 MiB");
  if (filled_ > window_.size() / 2) window_.resize(std::min(2 * window_.size(), kMaxJsonPieceBytes));
  filled_ += source_.readFully(std::span(window_).subspan(filled_));
  ended_ = filled_ < window_.size();
}

char JsonStream::peek() {
  for (;; readMore()) {
    // A crash can leave the end of a file as zeros.
    while (at_ < filled_ && (JsonCursor::isSpace(window_[at_]) || window_[at_] == 0)) ++at_;
    if (at_ < filled_) return window_[at_];
    if (ended_) return 0;
  }
}

bool JsonStream::take(char wanted) {
  const bool found = peek() == wanted;
  at_ += found ? 1 : 0;
  return found;
}

bool JsonStream::nextItem(char closer, bool first) {
  std::int64_t commas = 0;
  while (take(',')) ++commas;
  if (peek() == 0) throw JsonCut();
  const bool closed = take(closer);
  if (commas != (first || closed ? 0 : 1)) ++repairs_;
  return !closed;
}

std::string JsonStream::key() {
  std::string name, scratch;
  read([&](JsonCursor& cursor) { name = cursor.key(scratch); });
  return name;
}

std::string JsonStream::value(JsonCursor::Place place) {
  std::string json;
  read([&](JsonCursor& cursor) {
    json.clear();
    // As a blank value it would take no text, and the array would never end.
    if (place == JsonCursor::Place::Element && cursor.peek() == '}')
      throw JsonFault("a brace closes nothing");
    cursor.copyValue(json, place);
    if (std::string_view(",}]\0", 4).find(cursor.peekOrEnd()) == std::string_view::npos)
      throw JsonFault("a comma is missing");
  });
  return json;
}

void JsonStream::skipString() {
  ++at_;
  for (bool escaped = false;;) {
    while (at_ == filled_ && !ended_) readMore();
    if (at_ == filled_) throw JsonCut();
    const char c = window_[at_++];
    if (c == '"' && !escaped) return;
    escaped = c == '\\' && !escaped;
  }
}

void JsonStream::skipMember() {
  if (take('[')) {
    for (bool first = true; nextItem(']', first); first = false) value(JsonCursor::Place::Element);
  } else if (take('{')) {
    for (bool first = true; nextItem('}', first); first = false) {
      key();
      value(JsonCursor::Place::Member);
    }
  } else {
    try {
      value(JsonCursor::Place::Member);
    } catch (const JsonFault&) {
      if (peek() != '"') throw;
      skipString();  // Chrome puts a whole system trace in one.
    }
  }
}

void JsonStream::skipUntil(bool (*accepts)(std::string_view), std::size_t lookahead) {
  do {
    at_ += at_ < filled_ ? 1 : 0;
    while (filled_ - at_ < lookahead && !ended_) readMore();
    if (at_ == filled_) throw JsonCut();
  } while (!accepts(unread().substr(0, lookahead)));
}

}  // namespace weft
