#include "views/qt/job_document.h"

#include <fmt/core.h>

#include <QKeyEvent>
#include <QSaveFile>

#include "engine/job/job_edit.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {
namespace fs = std::filesystem;

constexpr int kUndoSteps = 500;
/// Another editor may save in several writes.
constexpr int kSettlingMs = 200;

std::optional<std::string> textOnDisk(const fs::path& file) {
  return exists(file) ? std::optional(loadJobSource(file).text) : std::nullopt;
}

/// Replaces `file` in one step, unless `stillWanted` says otherwise at the last moment.
bool writeWhole(const fs::path& file, const std::string& text, const std::function<bool()>& stillWanted) {
  QSaveFile out(qtPath(file));
  if (out.open(QIODevice::WriteOnly) && out.write(text.data(), std::ssize(text)) == std::ssize(text)) {
    if (!stillWanted()) return false;
    if (out.commit()) return true;
  }
  throw std::runtime_error(fmt::format("Cannot save {}: {}. Save it somewhere else with Save As.",
                                       file.string(), out.errorString().toStdString()));
}

}  // namespace

class JobDocument::Step final : public QUndoCommand {
public:
  Step(JobDocument& document, const QString& description, std::string after)
      : QUndoCommand(description),
        document_(document),
        group_(document.groups_),
        before_(document.source_.text),
        after_(std::move(after)) {}

  int id() const override { return group_; }
  void redo() override { document_.setText(after_); }
  void undo() override {
    document_.endGroup();
    document_.setText(before_);
  }
  bool mergeWith(const QUndoCommand* next) override {
    after_ = static_cast<const Step*>(next)->after_;
    setObsolete(after_ == before_);
    return true;
  }

private:
  JobDocument& document_;
  int group_;
  std::string before_, after_;
};

JobDocument::JobDocument(QObject* parent) : QObject(parent) {
  undo_.setUndoLimit(kUndoSteps);
  settling_.setSingleShot(true);
  settling_.setInterval(kSettlingMs);
  connect(&watcher_, &QFileSystemWatcher::fileChanged, &settling_, qOverload<>(&QTimer::start));
  connect(&watcher_, &QFileSystemWatcher::directoryChanged, &settling_, qOverload<>(&QTimer::start));
  connect(&settling_, &QTimer::timeout, this, &JobDocument::checkFile);
}

void JobDocument::open(const JobSource& source) {
  source.resolve();
  openedText_ = withOverrides(source.text, source.overrides);
  source_ = {.file = absolute(source.file.empty() ? fs::path("job.toml") : source.file),
             .kinds = source.kinds};
  undo_.clear();
  fileText_ = source.text;
  setText(openedText_);
  noteFileText(source.text);
  emit opened();
}

void JobDocument::edit(const QString& description, const Rewrite& rewrite, const QString& group) {
  const bool goesOn = !group.isEmpty() && group == group_;
  std::string text = rewrite(goesOn ? groupText_ : source_.text);
  if (text == source_.text) return;
  if (!goesOn) {
    ++groups_;
    group_ = group;
    groupText_ = source_.text;
  }
  undo_.push(new Step(*this, description, std::move(text)));
}

void JobDocument::setText(std::string text) {
  source_.text = std::move(text);
  problems_.clear();
  try {
    job_ = source_.resolve();
  } catch (const JobError& error) {
    job_.reset();
    problems_ = error.problems();
  }
  emit changed();
}

bool JobDocument::save() {
  const bool saved = writeWhole(source_.file, source_.text, [this] {
    const std::optional<std::string> now = textOnDisk(source_.file);
    return !now || now == fileText_ || now == source_.text;
  });
  if (saved) {
    openedText_ = source_.text;
    noteFileText(source_.text);
  } else {
    conflicts_ = true;
    emit fileChanged();
  }
  return saved;
}

bool JobDocument::saveAs(const fs::path& file) {
  std::error_code absent;
  if (absolute(file) == source_.file || equivalent(file, source_.file, absent)) return save();
  std::string text;
  try {
    text = withPathsMoved(source_.text, source_.file, file);
  } catch (const JobError& error) {
    throw std::invalid_argument(
        fmt::format("The job's paths cannot be moved to another folder until it is valid TOML. Fix it, or "
                    "save it in {}.\n{}",
                    source_.file.parent_path().string(), error.what()));
  }
  writeWhole(file, text, [] { return true; });
  // Earlier texts have paths from the old folder.
  if (text != source_.text) undo_.clear();
  source_.file = absolute(file);
  openedText_ = fileText_ = text;
  setText(text);
  noteFileText(std::move(text));
  return true;
}

fs::path JobDocument::saveKeepingBackup() {
  fs::path backup;
  do {
    if (exists(source_.file)) {
      backup = source_.file.string() + ".bak";
      for (int number = 2; exists(symlink_status(backup)); ++number)
        backup = fmt::format("{}.bak{}", source_.file.string(), number);
      copy_file(source_.file, backup);
      fileText_ = loadJobSource(backup).text;
    }
  } while (!save());
  return backup;
}

void JobDocument::reload() {
  std::string text = loadJobSource(source_.file).text;
  edit(tr("Load from Disk"), [&](const std::string&) { return text; });
  openedText_ = text;
  noteFileText(std::move(text));
}

void JobDocument::noteFileText(std::string text) {
  fileText_ = std::move(text);
  conflicts_ = false;
  endGroup();
  watchFile();
  emit fileChanged();
}

void JobDocument::checkFile() {
  watchFile();
  std::optional<std::string> now;
  try {
    now = textOnDisk(source_.file);
    if (now && now != fileText_ && (!differsFromFile() || now == source_.text)) reload();
  } catch (const std::exception&) {
    return;  // Saving reads it again, and reports the cause.
  }
  if (const bool conflict = now && now != fileText_; std::exchange(conflicts_, conflict) != conflict)
    emit fileChanged();
}

/// The folder too, since most editors put a new file in place of the old one.
void JobDocument::watchFile() {
  if (const QStringList watched = watcher_.files() + watcher_.directories(); !watched.empty())
    watcher_.removePaths(watched);
  watcher_.addPaths({qtPath(source_.file), qtPath(source_.file.parent_path())});
}

bool JobDocument::eventFilter(QObject* /*watched*/, QEvent* event) {
  if (event->type() != QEvent::KeyPress) return false;
  const auto* key = static_cast<QKeyEvent*>(event);
  if (key->matches(QKeySequence::Undo))
    undo_.undo();
  else if (key->matches(QKeySequence::Redo))
    undo_.redo();
  else
    return false;
  return true;
}

}  // namespace weft
