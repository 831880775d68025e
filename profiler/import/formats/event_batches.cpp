#include "profiler/import/formats/event_batches.h"

#include <utility>

namespace weft {
namespace {

constexpr std::size_t kBoundaryLookahead = 256;

}  // namespace

void EventBatches::fill(EventBatch& batch) {
  batch.items.clear();
  batch.text.release();
  try {
    for (std::size_t bytes = 0; moveToNext();) {
      bytes += readItem(batch);
      if (batch.items.size() == EventBatch::kFullItems || bytes >= EventBatch::kFullBytes) return;
    }
  } catch (const std::exception&) {
    batch.failure = std::current_exception();
  }
  batch.isLast = true;
}

bool EventBatches::moveToNext() {
  if (layout_ == Layout::Array) return json_.nextItem(']', std::exchange(atFirst_, false));
  while (json_.take(',')) continue;
  return json_.peek() != 0;
}

std::size_t EventBatches::readItem(EventBatch& batch) {
  EventBatch::Item& item = batch.items.emplace_back(EventBatch::Item{.rejection = "not an object"});
  try {
    if (json_.peek() == '{') {
      json_.read([&](JsonCursor& cursor) { parser_.parse(cursor, item.event); });
      item.rejection = nullptr;
      return item.event.keepIn(batch.text);
    }
    if (!json_.take('}')) json_.value(JsonCursor::Place::Element);
  } catch (const JsonFault& fault) {
    item.rejection = "not JSON";
    if (firstFault_.cause == nullptr) firstFault_ = {json_.offset(), fault.cause};
    json_.skipUntil(ChromeEvent::startsAtBoundary, kBoundaryLookahead);
    json_.take('}');
  } catch (const JsonCut&) {
    item.rejection = "cut off by the end of the file";
    throw;
  }
  return 0;
}

}  // namespace weft
