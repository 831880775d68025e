#pragma once
#include <QFileSystemWatcher>
#include <QTimer>
#include <QUndoStack>
#include <functional>
#include <optional>

#include "profiler/session/job_source.h"

namespace weft {

/// The job being edited. Its text is the only state: the form and the text editor both show it and change it,
/// so one undo stack serves both, and it is what gets launched and saved.
class JobDocument : public QObject {
  Q_OBJECT
public:
  explicit JobDocument(QObject* parent = nullptr);

  /// Writes the source's overrides into its text. Throws JobError for a bad job.
  void open(const JobSource& source);
  bool isOpen() const { return !source_.file.empty(); }
  /// It has no overrides.
  const JobSource& source() const { return source_; }
  /// Empty while there is a problem.
  const std::optional<Job>& job() const { return job_; }
  const std::vector<JobProblem>& problems() const { return problems_; }

  using Rewrite = std::function<std::string(const std::string& text)>;
  /// Consecutive edits of one `group`, as in typing, are one step of undo, and each `rewrite` gets the text
  /// from before them all. If it throws, nothing changes.
  void edit(const QString& description, const Rewrite& rewrite, const QString& group = {});
  void endGroup() { group_.clear(); }
  QUndoStack& undoStack() { return undo_; }
  /// Makes the undo and redo keys in `input` work this stack, and not its own.
  void takeUndoKeysOf(QObject& input) { input.installEventFilter(this); }

  bool differsFromFile() const { return source_.text != fileText_; }
  /// Whether closing would lose anything. Overrides from the command line do not count.
  bool hasUnsavedEdits() const { return differsFromFile() && source_.text != openedText_; }
  /// Another program has changed the file, and the text here has changes too. Without any, it follows the
  /// file.
  bool conflicts() const { return conflicts_; }

  // These throw std::exception with the cause.
  /// Writes nothing, and returns false, if the file has changed on disk.
  bool save();
  /// Relative paths are rewritten to lead to the same places.
  bool saveAs(const std::filesystem::path& file);
  /// Saves over a changed file, and returns the name under which that is kept.
  std::filesystem::path saveKeepingBackup();
  /// Takes the file's text, as an edit that can be undone.
  void reload();

signals:
  void opened();
  void changed();
  /// The file's name, or what is known of it, has changed.
  void fileChanged();

protected:
  bool eventFilter(QObject* watched, QEvent* event) override;

private:
  class Step;

  void setText(std::string text);
  void noteFileText(std::string text);
  void checkFile();
  void watchFile();

  JobSource source_;
  std::optional<Job> job_;
  std::vector<JobProblem> problems_;
  std::string fileText_;  ///< As last read or written.
  std::string openedText_;
  bool conflicts_ = false;
  QString group_;
  std::string groupText_;
  int groups_ = 0;
  QUndoStack undo_;
  QFileSystemWatcher watcher_;
  QTimer settling_;
};

}  // namespace weft
