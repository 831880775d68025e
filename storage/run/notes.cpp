#include "storage/run/notes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "storage/run/schema.h"

namespace weft {
namespace {

using Json = nlohmann::ordered_json;
using Path = std::filesystem::path;

constexpr std::uintmax_t kMostBytes = 16 << 20;

struct Entry {
  std::int64_t run = 0;
  Note note;
  bool operator==(const Entry&) const = default;
};

class Descriptor {
public:
  Descriptor(const Path& path, int flags) : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  int number() const { return number_; }

private:
  int number_;
};

[[noreturn]] void failToRead(const Path& file, std::string_view cause) {
  throw std::invalid_argument(fmt::format(
      "Cannot read the notes in '{}': {}. Repair that file or move it away.", file.string(), cause));
}

[[noreturn]] void failToSave(const Path& file, std::string_view cause) {
  throw std::runtime_error(
      fmt::format("Cannot save notes in '{}': {}. Check that its folder can be written and has room.",
                  file.string(), cause));
}

std::vector<Entry> entriesIn(const Path& file) {
  std::error_code error;
  if (!exists(file, error)) return {};
  if (file_size(file, error) > kMostBytes) failToRead(file, error ? error.message() : "it is over 16 MiB");
  std::ifstream in(file);
  if (!in) failToRead(file, std::generic_category().message(errno));
  std::vector<Entry> entries;
  try {
    const Json document = Json::parse(in);
    for (const Json& item : document.at("notes").get_ref<const Json::array_t&>()) {
      const Note note{item.at("start_ns").get<std::int64_t>(), item.at("end_ns").get<std::int64_t>(),
                      item.at("rank").get<int>(), item.at("text").get<std::string>()};
      if (note.startNs < -kMaxTimeNs || note.endNs < note.startNs || note.endNs > kMaxTimeNs)
        failToRead(file, fmt::format("note {} has impossible times", entries.size() + 1));
      entries.push_back({item.at("run").get<std::int64_t>(), note});
    }
  } catch (const Json::exception& problem) {
    failToRead(file, problem.what());
  }
  return entries;
}

void replaceFile(const Path& file, const std::vector<Entry>& entries) {
  Json notes = Json::array();
  for (const auto& [run, note] : entries)
    notes.push_back({{"run", run},
                     {"start_ns", note.startNs},
                     {"end_ns", note.endNs},
                     {"rank", note.rank},
                     {"text", note.text}});
  const std::string text = Json{{"notes", notes}}.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
  if (text.size() > kMostBytes) failToSave(file, "they would take over 16 MiB");
  const Path draft = fmt::format("{}.{}.tmp", file.string(), getpid());
  const Descriptor out(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (out.number() >= 0) errno = ENOSPC;  // A short write sets none.
  if (out.number() >= 0 && write(out.number(), text.data(), text.size()) == std::ssize(text) &&
      fsync(out.number()) == 0 && ::rename(draft.c_str(), file.c_str()) == 0)
    return;
  const std::string cause = std::generic_category().message(errno);
  unlink(draft.c_str());
  failToSave(file, cause);
}

/// The folder is what gets locked, since the file is replaced. Not every file system can; saving goes on
/// there.
void change(const Path& file, const std::function<void(std::vector<Entry>&)>& edit) {
  const Descriptor folder(file.parent_path(), O_RDONLY | O_DIRECTORY);
  flock(folder.number(), LOCK_EX);
  std::vector<Entry> entries = entriesIn(file);
  const std::size_t before = entries.size();
  edit(entries);
  if (entries.size() == before) return;
  if (!entries.empty())
    replaceFile(file, entries);
  else if (unlink(file.c_str()) != 0)
    failToSave(file, std::generic_category().message(errno));
}

Path fallbackFor(std::int64_t createdNs) {
  const char *data = std::getenv("XDG_DATA_HOME"), *home = std::getenv("HOME");
  const std::string name = fmt::format("weft/notes/{}.json", createdNs);
  if (data != nullptr && *data == '/') return Path(data) / name;
  return home != nullptr && *home == '/' ? Path(home) / ".local/share" / name : Path();
}

}  // namespace

RunNotes::RunNotes(const std::filesystem::path& runFile, std::int64_t createdNs)
    : beside_(weakly_canonical(absolute(runFile)).string() + ".notes.json"),
      fallback_(fallbackFor(createdNs)),
      createdNs_(createdNs) {}

std::vector<Note> RunNotes::read() const {
  std::vector<Note> notes;
  for (const Path& file : {beside_, fallback_})
    for (Entry& entry : entriesIn(file))
      if (entry.run == createdNs_) notes.push_back(std::move(entry.note));
  std::ranges::sort(notes);
  return notes;
}

void RunNotes::add(const Note& note) const {
  const bool beside = fallback_.empty() || access(beside_.parent_path().c_str(), W_OK) == 0;
  std::error_code shownBySaving;
  if (!beside) create_directories(fallback_.parent_path(), shownBySaving);
  change(beside ? beside_ : fallback_, [&](std::vector<Entry>& entries) {
    if (std::ranges::count(entries, Entry{createdNs_, note}) == 0) entries.push_back({createdNs_, note});
  });
}

void RunNotes::remove(const Note& note) const {
  for (const Path& file : {beside_, fallback_})
    change(file, [&](std::vector<Entry>& entries) { std::erase(entries, Entry{createdNs_, note}); });
}

std::vector<Note> readNotes(const RunReader& run) {
  return RunNotes(run.path(), run.info().createdNs).read();
}

}  // namespace weft
