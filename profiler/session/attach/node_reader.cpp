#include "profiler/session/attach/node_reader.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "engine/job/live_keys.h"
#include "profiler/capture/capture_settings.h"
#include "profiler/capture/spool_records.h"
#include "profiler/session/attach/control_message.h"

namespace weft {
namespace {
namespace fs = std::filesystem;

/// Listing a folder is what a cluster's file system is worst at.
constexpr std::chrono::milliseconds kLookInterval{500};
constexpr std::size_t kChunksAtOnce = 32, kOutputBytesAtOnce = 65536, kLongestLine = 8192;

/// Returns whether there is more.
bool readLines(const fs::path& file, std::int64_t& offset, bool ended, std::vector<std::string>& lines) {
  std::error_code absent;
  if (const std::uintmax_t size = fs::file_size(file, absent); absent || std::cmp_less_equal(size, offset))
    return false;
  std::string bytes(kOutputBytesAtOnce, '\0');
  std::ifstream in(file, std::ios::binary);
  in.seekg(offset).read(bytes.data(), std::ssize(bytes));
  const bool more = in.gcount() == std::ssize(bytes);
  for (std::string_view rest(bytes.data(), static_cast<std::size_t>(in.gcount())); !rest.empty();) {
    const std::size_t end = std::min({rest.find_first_of("\r\n"), kLongestLine, rest.size()});
    if (end == rest.size() && (more || !ended)) break;
    if (end > 0) lines.emplace_back(rest.substr(0, end));
    const std::size_t taken = std::max<std::size_t>(end, 1);
    rest.remove_prefix(taken);
    offset += static_cast<std::int64_t>(taken);
  }
  return more;
}

/// So that the one who asks hears of a mistake. Rank 0 checks too.
void checkMigration(const JobFolder& job, const std::vector<std::string>& changes) {
  if (const std::optional<JobDescription> described = job.description())
    liveLayoutOf(parseJob(described->resolvedJob, job.jobFile()), changes);
}

}  // namespace

NodeReader::NodeReader(const wire::Connect& where)
    : job_(where.folder), node_(where.node), sameMachine_(where.route == wire::Route::Here) {
  for (const wire::Bookmark& bookmark : where.bookmarks) bookmarks_[bookmark.name] = bookmark.numbers;
  lookAround();
}

void NodeReader::addSpool(const fs::path& file, const std::string& name, bool captured) {
  if (file.extension() != ".spool" || spools_.contains(file)) return;
  Followed followed{
      .name = name + '/' + file.filename().string(), .spool = SpoolReader(file), .captured = captured};
  if (captured) followed.spool.resume(bookmarks_[followed.name]);
  spools_.emplace(file, std::move(followed));
}

void NodeReader::lookAround() {
  lookAt_ = std::chrono::steady_clock::now() + kLookInterval;
  for (const fs::path& entry : job_.spoolFolders(node_)) {
    std::error_code gone;
    const fs::path folder = fs::canonical(entry, gone);
    if (!gone && folders_.try_emplace(entry.filename(), folder).second) guests_.try_emplace(folder, folder);
  }
  known_ = {};
  for (const auto& [name, folder] : folders_) {
    const Membership members = membershipOf(folder, sameMachine_);
    for (const WorkerExit& exit : members.exits)
      known_.exits.push_back({exit.rank, exit.status, exit.signal});
    known_.joined += members.joined;
    known_.alive += members.alive;
    for (const fs::path& file : entriesOf(folder)) {
      addSpool(file, name, false);
      if (const std::optional<int> rank = rankOfFile(file, kUnrecordedExtension))
        known_.unrecorded.push_back(*rank);
      if (const std::optional<int> rank = rankOfFile(file, ".log"); rank && !outputs_.contains(file)) {
        const std::string key = name + '/' + file.filename().string();
        outputs_[file] = {key, *rank, bookmarks_[key].empty() ? 0 : bookmarks_[key].front()};
      }
    }
    for (const fs::path& file : entriesOf(folder / capture::kFolderName))
      addSpool(file, name + '/' + capture::kFolderName, true);
  }
  if (const std::optional<JobEnding> ending = job_.ending()) known_.ending = toJson(*ending);
}

void NodeReader::readSpool(Followed& followed, const wire::Poll& poll, wire::NodeNews& news) {
  const std::optional<SpoolSource>& source = followed.spool.source();
  if (!source) return;
  wire::SpoolNews own{.captured = true, .rank = source->rank, .pid = source->pid, .host = source->host};
  if (followed.captured) {
    const auto isWanted = [rank = source->rank](const wire::DetailRange& range) {
      return rank < 0 || (range.firstRank <= rank && rank <= range.lastRank);
    };
    if (std::ranges::none_of(poll.detail, isWanted)) return;
    news.more |= followed.spool.poll([&own](const SpoolRecord& record) { appendRecord(own.records, record); },
                                     std::max<std::size_t>(1, kChunksAtOnce / spools_.size()));
    own.bookmark.numbers = followed.spool.bookmark();
    own.dropped = static_cast<std::int64_t>(followed.spool.dropped());
    own.damaged = followed.spool.damaged() > 0;
  } else {
    if (!followed.rank) followed.rank.emplace(followed.spool.path(), *source, bookmarks_[followed.name]);
    news.laterSteps |= followed.rank->read(poll, sameMachine_ || poll.ended, own);
    if (poll.positions) {
      RankPosition position = followed.rank->position();
      if (sameMachine_ && isStoppedHere(position)) position.liveness = RankLiveness::Stopped;
      news.positions.push_back({source->rank, encodePosition(position)});
    } else {
      followed.rank->forgetPosition();
    }
    if (std::exchange(followed.introduced, true) && own.records.empty() && own.dropped == 0 && !own.damaged)
      return;
  }
  own.bookmark.name = followed.name;
  news.spools.push_back(std::move(own));
}

wire::NodeNews NodeReader::poll(const wire::Poll& poll) {
  if (poll.ended || std::chrono::steady_clock::now() >= lookAt_) lookAround();
  wire::NodeNews news = known_;
  for (auto& [file, followed] : spools_) {
    try {
      if (!followed.refused) readSpool(followed, poll, news);
    } catch (const std::invalid_argument& problem) {
      followed.refused = true;
      news.warnings.emplace_back(problem.what());
    }
  }
  // Those that name their rank choose first, and parents come before their children.
  std::ranges::stable_sort(news.spools, {},
                           [](const wire::SpoolNews& spool) { return std::pair(spool.rank < 0, spool.pid); });
  for (auto& [file, output] : outputs_) {
    wire::OutputNews own{.rank = output.rank};
    news.more |= readLines(file, output.offset, poll.ended, own.lines);
    own.bookmark = {output.name, {output.offset}};
    if (!own.lines.empty()) news.outputs.push_back(std::move(own));
  }
  news.nowNs = wallClockNs();
  return news;
}

void NodeReader::control(const wire::Control& control) {
  if (!isOwn(job_.path())) throw std::runtime_error("Only the job's owner can control it.");
  lookAround();
  if (folders_.empty() && control.window.empty())
    folders_[node_] = job_.addNode(node_);  // It is yet to start.
  const JobRequest request = requestIn(control);
  const bool migrates = request == JobRequest::Migrate;
  if (migrates) checkMigration(job_, control.changes);
  for (const auto& [name, folder] : folders_) {
    std::error_code absent;
    if (migrates)
      requestMigration(folder, control.changes);
    else if (control.window.empty())
      requestOfRanks(folder, request, sameMachine_);
    else if (fs::is_directory(folder / capture::kFolderName, absent))
      capture::requestWindow(folder / capture::kFolderName, control.window);
  }
}

}  // namespace weft
