#pragma once
#include <vector>

#include "profiler/import/formats/chrome_event.h"
#include "profiler/import/json/json_stream.h"

namespace weft {

/// Some items of an event array, in order, with their text.
struct EventBatch {
  static constexpr std::size_t kFullItems = 4096, kFullBytes = 1 << 20;
  struct Item {
    ChromeEvent event;
    const char* rejection = nullptr;  ///< Why it is no event.
  };
  std::vector<Item> items;
  std::pmr::monotonic_buffer_resource text{2 * kFullBytes};
  bool isLast = false;
  std::exception_ptr failure;  ///< What ended the reading after these items, such as JsonCut.
};

/// Parses a trace's events a batch at a time. It touches nothing but the stream, so it can run on one thread
/// while another takes in the batch before.
class EventBatches {
public:
  enum class Layout : std::uint8_t {
    Array,  ///< The stream is just past the `[`.
    Lines,  ///< Events on their own, up to the end of the stream.
  };
  struct Fault {
    std::int64_t offset = 0;
    const char* cause = nullptr;
  };

  EventBatches(JsonStream& json, Layout layout, Fault& firstFault)
      : json_(json), layout_(layout), firstFault_(firstFault) {}

  /// Replaces the batch's items with the next ones.
  void fill(EventBatch& batch);

private:
  bool moveToNext();
  /// Returns the size of its text.
  std::size_t readItem(EventBatch& batch);

  JsonStream& json_;
  Layout layout_;
  Fault& firstFault_;
  ChromeEventParser parser_;
  bool atFirst_ = true;
};

}  // namespace weft
