#include "profiler/import/formats/chrome_document.h"

#include <fmt/core.h>

#include <future>

#include "profiler/import/formats/event_batches.h"

namespace weft {
namespace {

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
    if (firstFault_.cause != nullptr)
      trace_.warn(fmt::format("'{}' has events that are not JSON. The first is at byte {}: {}.",
                              file_.path.string(), firstFault_.offset, firstFault_.cause));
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
      walkEvents(EventBatches::Layout::Array);
    } else if (startsWithEvent()) {
      walkEvents(EventBatches::Layout::Lines);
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
      walkEvents(EventBatches::Layout::Array);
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

  void walkEvents(EventBatches::Layout layout) {
    foundEventArray_ |= layout == EventBatches::Layout::Array;
    EventBatches events(json_, layout, firstFault_);
    std::array<EventBatch, 2> batches;
    EventBatch *batch = &batches.front(), *next = &batches.back();
    for (events.fill(*batch); !batch->isLast; std::swap(batch, next)) {
      std::future<void> parsing = std::async(std::launch::async, [&] { events.fill(*next); });
      takeIn(*batch);
      parsing.get();
    }
    takeIn(*batch);
    if (batch->failure) std::rethrow_exception(batch->failure);
  }

  void takeIn(const EventBatch& batch) {
    for (const auto& [event, rejection] : batch.items) {
      trace_.countRead();
      if (rejection != nullptr) {
        trace_.reject(rejection);
      } else {
        foundEvent_ |= !event.phase.empty();
        reader_.readEvent(event);
      }
      if (!foundEvent_ && file_.read > kMaxItemsBeforeAnEvent) refuse("its items have no \"ph\"");
    }
  }

  ByteSource& bytes_;
  JsonStream json_;
  TraceSink& trace_;
  ChromeReader& reader_;
  ImportedFile& file_;
  EventBatches::Fault firstFault_;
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
