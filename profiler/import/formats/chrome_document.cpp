#include "profiler/import/formats/chrome_document.h"

#include <fmt/core.h>

#include "profiler/import/json/json_stream.h"

namespace weft {
namespace {

constexpr std::size_t kBoundaryLookahead = 256;
/// So many array items with no event among them are some other kind of data.
constexpr std::int64_t kMaxItemsBeforeAnEvent = 1000;

class DocumentWalker {
public:
  DocumentWalker(ByteSource& bytes, TraceSink& trace, ChromeReader& reader)
      : bytes_(bytes), json_(bytes), trace_(trace), reader_(reader), file_(trace.file()) {}

  void walk() {
    try {
      walkDocument();
      if (json_.peek() != 0) throw JsonFault("more text follows the trace");
    } catch (const JsonCut&) {
      const std::string damage = bytes_.damage();
      endEarly(damage.empty() ? fmt::format("it ends after {} bytes of JSON", json_.offset()) : damage);
    } catch (const JsonFault& fault) {
      endEarly(fmt::format("it cannot be read past byte {}, since {}", json_.offset(), fault.cause));
    }
    if (!foundEvent_) refuse(foundEventArray_ ? "it has no events" : "it is JSON with no \"traceEvents\"");
    if (!firstBroken_.empty()) trace_.warn(firstBroken_);
    file_.repairs += json_.repairs();
    reader_.finish();
  }

private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw NotATrace(fmt::format("'{}' is not a trace: {}.", file_.path.string(), cause));
  }

  void endEarly(const std::string& cause) {
    if (!foundEvent_) refuse(cause + ", before any whole event");
    noteTruncation(trace_, cause);
  }

  void walkDocument() {
    if (json_.take('[')) {
      walkEvents();
    } else if (startsWithEvent()) {
      while (json_.peek() != 0)
        if (!json_.take(',')) readEvent();
    } else {
      json_.take('{');
      for (bool first = true; json_.nextItem('}', first); first = false) readMember(json_.key());
    }
  }

  /// Whether the document is events on their own, one to a line.
  bool startsWithEvent() {
    bool isEvent = false;
    json_.read([&](const JsonCursor& cursor) {
      JsonCursor ahead = cursor;
      std::string scratch;
      isEvent = ahead.take('{') && ahead.peek() == '"' && ChromeEvent::isKey(ahead.key(scratch)) &&
                cursor.rest().find("\"traceEvents\"") == std::string_view::npos;
    });
    return isEvent;
  }

  void readMember(const std::string& key) {
    if (key == "traceEvents" && json_.take('[')) {
      walkEvents();
    } else if (key == "baseTimeNanoseconds") {
      const std::string json = json_.value(JsonCursor::Place::Member);
      // Half a number would move the whole rank by years.
      if (json_.peek() == 0) throw JsonCut();
      reader_.setBaseTime(JsonValue(json).integer());
    } else if (reader_.wantsHeader(key)) {
      reader_.readHeader(key, JsonValue(json_.value(JsonCursor::Place::Member)));
    } else {
      json_.skipMember();
    }
  }

  void walkEvents() {
    foundEventArray_ = true;
    for (bool first = true; json_.nextItem(']', first); first = false) readEvent();
  }

  void readEvent() {
    try {
      if (json_.peek() == '{') {
        json_.read([this](JsonCursor& cursor) { event_.parse(cursor); });
        trace_.countRead();
        foundEvent_ |= !event_.phase.empty();
        reader_.readEvent(event_);
      } else {
        json_.value(JsonCursor::Place::Element);
        trace_.countRead();
        trace_.reject("not an object");
      }
    } catch (const JsonFault& fault) {
      skipBrokenEvent(fault);
    } catch (const JsonCut&) {
      trace_.countRead();
      trace_.reject("cut off by the end of the file");
      throw;
    }
    if (!foundEvent_ && file_.read > kMaxItemsBeforeAnEvent) refuse("its items have no \"ph\"");
  }

  void skipBrokenEvent(const JsonFault& fault) {
    if (firstBroken_.empty())
      firstBroken_ = fmt::format("'{}' has events that are not JSON. The first is at byte {}: {}.",
                                 file_.path.string(), json_.offset(), fault.cause);
    trace_.countRead();
    trace_.reject("not JSON");
    json_.skipUntil(ChromeEvent::startsAtBoundary, kBoundaryLookahead);
    json_.take('}');
  }

  ByteSource& bytes_;
  JsonStream json_;
  TraceSink& trace_;
  ChromeReader& reader_;
  ImportedFile& file_;
  ChromeEvent event_;
  std::string firstBroken_;
  bool foundEventArray_ = false, foundEvent_ = false;
};

}  // namespace

bool startsAsJson(std::string_view head) {
  const std::size_t first = head.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && (head[first] == '{' || head[first] == '[');
}

void readChromeDocument(ByteSource& bytes, TraceSink& trace, ChromeReader& reader) {
  DocumentWalker(bytes, trace, reader).walk();
}

}  // namespace weft
