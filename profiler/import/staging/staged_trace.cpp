#include "profiler/import/staging/staged_trace.h"

#include <fmt/core.h>

#include "profiler/import/json/json_value.h"
#include "profiler/import/staging/span_storer.h"
#include "storage/run/schema.h"

namespace weft {
namespace {

constexpr std::size_t kMaxThreads = 1 << 18;
constexpr std::int64_t kEventsBetweenReports = 4096;

std::filesystem::path folderOf(const RunWriter& writer) {
  return std::filesystem::absolute(writer.path()).parent_path();
}

}  // namespace

StagedTrace::StagedTrace(RunWriter& writer, const ImportOptions& options, OnWork onWork)
    : writer_(writer),
      onWork_(std::move(onWork)),
      memoryBytes_(options.sortMemoryBytes),
      stepRanges_(options.stepRange),
      items_(folderOf(writer), memoryBytes_),
      halves_(folderOf(writer), memoryBytes_ / 2),
      samples_(folderOf(writer), memoryBytes_ / 8),
      halfArguments_(folderOf(writer)) {}

void StagedTrace::beginFile(ImportedFile& file) {
  file_ = &file;
  ++fileNumber_;
  fileFraction_.reset();
}

void StagedTrace::abandonFile() {
  while (!processes_.empty() && processes_.back().file == file_) processes_.pop_back();
}

TraceProcess& StagedTrace::addProcess() { return processes_.emplace_back(TraceProcess{.file = file_}); }

TraceThread& StagedTrace::addThread(TraceProcess& process, TrackKind kind, std::string name) {
  if (threads_.size() == kMaxThreads)
    throw std::invalid_argument(fmt::format(
        "With '{}', the traces have more than {} threads and streams. Import fewer files at a time.",
        file_->path.string(), kMaxThreads));
  return threads_.emplace_back(
      TraceThread{static_cast<std::uint32_t>(threads_.size()), &process, kind, std::move(name)});
}

void StagedTrace::countRead() {
  if (file_->read++ % kEventsBetweenReports == 0) onWork_(fileFraction_);
}

/// Ids clash between files.
std::uint64_t StagedTrace::inThisFile(std::uint64_t id) const {
  return id + fileNumber_ * 0xD6E8FEB86659FD93;
}

bool StagedTrace::acceptsTimes(std::int64_t startNs, std::int64_t durNs) {
  const bool fits = isStorable(startNs, durNs);
  if (!fits) reject(kTimeOutOfRange);
  return fits;
}

NewSpan StagedTrace::staged(const TraceSpan& span) {
  if (span.durNs < 0) ++file_->repairs;
  const std::int64_t durNs = std::max<std::int64_t>(span.durNs, 0);
  ++span.thread->spans;
  span.thread->endNs = std::max(span.thread->endNs, span.startNs + durNs);
  std::int64_t communicator = -1;
  if (!span.group.empty())
    communicator = communicators_.emplace(span.group, communicators_.size() + 1).first->second;
  const NameId name = writer_.intern(span.name);
  stepRanges_.noteName(span.name, name, *file_);
  return {.track = static_cast<TrackId>(span.thread->id),
          .name = name,
          .category = writer_.intern(span.category),
          .startNs = span.startNs,
          .durNs = durNs,
          .step = span.step,
          .microbatch = span.microbatch,
          .part = span.part,
          .action = span.action,
          .traffic = writer_.intern(span.operation),
          .peer = span.peer,
          .communicator = communicator,
          .sequence = span.sequence,
          .bytes = span.bytes,
          .unfinished = span.unfinished,
          .instant = span.instant,
          .correlation = span.correlation};
}

void StagedTrace::addSpan(const TraceSpan& span) {
  if (!acceptsTimes(span.startNs, span.durNs)) return;
  Item item{staged(span)};
  if (!span.arguments.empty()) item.span.arguments = writer_.addArguments(span.arguments);
  items_.add(item);
}

void StagedTrace::addHalf(const TraceSpan& span, std::uint64_t pairing, bool begins) {
  if (!acceptsTimes(span.startNs, 0)) return;
  halves_.add({staged(span), inThisFile(pairing), halfArguments_.append(span.arguments),
               static_cast<std::uint32_t>(span.arguments.size()), begins});
}

void StagedTrace::addFlowPoint(const FlowPoint& point) {
  if (point.isEvent ? !acceptsTimes(point.timeNs, 0) : !isStorable(point.timeNs, 0)) return;
  items_.add({.span = {.track = static_cast<TrackId>(point.thread->id),
                       .name = writer_.intern(point.name),
                       .startNs = point.timeNs,
                       .correlation = static_cast<std::int64_t>(inThisFile(point.id))},
              .events = static_cast<std::uint8_t>(point.isEvent),
              .isFlow = true,
              .bindsToNext = point.bindsToNext,
              .role = point.role});
}

void StagedTrace::addSamples(TraceThread& thread, std::int64_t timeNs, const Samples& samples) {
  if (!acceptsTimes(timeNs, 0)) return;
  for (const auto& [name, value] : samples)
    samples_.add(
        {thread.id, counterNames_.try_emplace(name, counterNames_.size()).first->second, timeNs, value});
  ++file_->stored;
}

void StagedTrace::closeHalf(const Half& begin, const Half* end) {
  Item item{.span = begin.span, .events = static_cast<std::uint8_t>(end == nullptr ? 1 : 2)};
  item.span.unfinished = end == nullptr;
  if (end != nullptr) item.span.durNs = end->span.startNs - begin.span.startNs;
  JsonObjectText arguments;
  for (const Half* half : {end, &begin}) {  // The end's arguments win.
    if (half == nullptr) continue;
    std::string json(half->argumentBytes, 0);
    halfArguments_.read(half->argumentsAt, json);
    arguments.addMissing(JsonValue(json));
  }
  if (!arguments.json().empty()) item.span.arguments = writer_.addArguments(arguments.json());
  items_.add(item);
}

void StagedTrace::pairHalves() {
  std::vector<Half> open;
  const auto closeAll = [&] {
    for (const Half& begin : open) closeHalf(begin, nullptr);
    open.clear();
  };
  std::int64_t done = 0;
  halves_.drain([&](const Half& half) {
    if (done++ % kEventsBetweenReports == 0) onWork_(0);
    if (!open.empty() && open.back().pairing != half.pairing) closeAll();
    ImportedFile& file = *threads_[static_cast<std::size_t>(half.span.track)].process->file;
    if (half.begins && open.size() < kMaxDepth) {
      open.push_back(half);
    } else if (half.begins || open.empty()) {
      ++file.rejected[std::string(half.begins ? kNestedTooDeep : "an end with no beginning")];
    } else {
      auto begin = std::find_if(open.rbegin(), open.rend(),
                                [&](const Half& one) { return one.span.name == half.span.name; });
      if (begin == open.rend() || half.span.name == NameId{}) begin = open.rbegin();
      closeHalf(*begin, &half);
      open.erase(std::next(begin).base());
    }
  });
  closeAll();
}

void StagedTrace::storeSamples() {
  std::vector<std::string_view> names(counterNames_.size());
  for (const auto& [name, index] : counterNames_) names[index] = name;
  std::map<std::pair<std::uint32_t, const TraceProcess*>, std::uint32_t> firstThread;
  std::int64_t done = 0;
  samples_.drain([&](const Sample& sample) {
    if (done++ % kEventsBetweenReports == 0) onWork_(1);
    const TraceThread& thread = threads_[sample.thread];
    CounterRow row{.name = std::string(names[sample.name]),
                   .rank = *thread.process->rank,
                   .timeNs = sample.timeNs + thread.process->baseNs.value_or(0),
                   .value = sample.value};
    // Two processes of one rank may each have a counter of this name.
    if (firstThread.try_emplace({sample.name, thread.process}, sample.thread).first->second != sample.thread)
      row.name += fmt::format(" (process {})", thread.place.pid);
    writer_.addCounter(row);
  });
}

void StagedTrace::storeCommunicators() {
  for (const auto& [name, id] : communicators_) {
    Communicator communicator{.id = id, .name = name};
    for (const TraceProcess& process : processes_) {
      const auto found = process.groups.find(name);
      if (found == process.groups.end()) continue;
      const TraceGroup& group = found->second;
      if (!group.description.empty() && group.description != "undefined")
        communicator.name = group.description;
      communicator.size = std::max(communicator.size, group.size);
      if (communicator.ranks.empty()) communicator.ranks = group.ranks;
    }
    writer_.addCommunicator(communicator);
  }
}

void StagedTrace::store() {
  pairHalves();
  SpanStorer storer(writer_, processes_, threads_, folderOf(writer_), memoryBytes_ / 4);
  std::int64_t done = 0;
  items_.drain([&](Item item) {
    if (done++ % kEventsBetweenReports == 0)
      onWork_(static_cast<double>(done) / static_cast<double>(items_.size()));
    if (!item.isFlow && stepRanges_.marks(item.span, threads_[static_cast<std::size_t>(item.span.track)]))
      item.span.category = writer_.intern("step");
    storer.add(item);
  });
  if (std::string warning = stepRanges_.warning(); !warning.empty()) warn(std::move(warning));
  storer.finish();
  storeSamples();
  storeCommunicators();
}

}  // namespace weft
