#pragma once
#include <unordered_map>

#include "profiler/import/formats/chrome_event.h"
#include "profiler/import/formats/format.h"

namespace weft {

/// Gives Chrome trace events their general meaning. The formats that are dialects of it override the hooks.
class ChromeReader {
public:
  explicit ChromeReader(TraceSink& trace) : trace_(trace), process_(trace.addProcess()) {}
  virtual ~ChromeReader() = default;
  ChromeReader(const ChromeReader&) = delete;
  ChromeReader& operator=(const ChromeReader&) = delete;

  /// Top-level members are skipped unless wanted: they may hold anything, environment variables included.
  virtual bool wantsHeader(std::string_view /*key*/) const { return false; }
  virtual void readHeader(std::string_view /*key*/, JsonValue /*value*/) {}
  void setBaseTime(std::optional<std::int64_t> baseNs) { process_.baseNs = baseNs; }
  virtual void readEvent(const ChromeEvent& event);
  /// Names the tracks and gives them their ranks.
  void finish();

protected:
  /// A thread of the file may need several tracks, which its `suffix` tells apart.
  struct Row {
    std::string pid, tid, suffix;
    TraceThread* thread = nullptr;
  };

  /// Sets the thread of a span, and whatever else the dialect knows.
  virtual void refine(const ChromeEvent& event, TraceSpan& span);
  virtual void finishRows();

  TraceThread& threadOf(std::string_view pid, std::string_view tid, std::string_view suffix = {});
  /// Makes a thread of the file share another's track.
  void alias(std::string_view pid, std::string_view tid, TraceThread& thread);
  TraceProcess& processOfRank(int rank);
  /// Empty if no metadata names it.
  std::string threadName(const Row& row) const;
  std::string processName(const Row& row) const;

  TraceSink& trace() const { return trace_; }
  TraceProcess& process() const { return process_; }
  const std::vector<Row>& rows() const { return rows_; }

private:
  void readMetadata(const ChromeEvent& event);
  void readSpan(const ChromeEvent& event, char phase, std::int64_t timeNs);
  void readAsync(const ChromeEvent& event, char phase, std::int64_t timeNs);
  void readFlow(const ChromeEvent& event, char phase, std::int64_t timeNs);
  void readCounter(const ChromeEvent& event, std::int64_t timeNs);
  void splitByRankNames();
  const std::string& keyOf(std::string_view pid, std::string_view tid, std::string_view suffix);

  TraceSink& trace_;
  TraceProcess& process_;
  std::map<int, TraceProcess*> processOfRank_;
  std::vector<Row> rows_;
  std::unordered_map<std::string, TraceThread*> threads_;
  std::string threadKey_;
  std::map<std::string, std::string> processNames_;
  std::map<std::pair<std::string, std::string>, std::string> threadNames_;
  std::map<std::pair<std::string, std::string>, std::int64_t> threadOrder_;
  std::int64_t lastTimeNs_ = 0;
};

}  // namespace weft
