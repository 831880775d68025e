#pragma once
#include <QWidget>
#include <filesystem>

class QLabel;
class QListWidget;

namespace weft {

/// What an empty window shows: how to begin, and the files that were opened last.
class StartPage : public QWidget {
  Q_OBJECT
public:
  /// A button is made for each of `actions`.
  explicit StartPage(const QList<QAction*>& actions);

  /// Newest first.
  const QStringList& recentFiles() const { return recent_; }
  void setRecentFiles(const QStringList& files);
  void addRecentFile(const std::filesystem::path& file);

signals:
  void chosen(const std::filesystem::path& file);

private:
  QStringList recent_;
  QLabel* heading_;
  QListWidget* list_;
};

}  // namespace weft
