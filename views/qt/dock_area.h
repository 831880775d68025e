#pragma once
#include <QMainWindow>
#include <array>
#include <functional>
#include <vector>

#include "views/qt/view_registry.h"

class QSettings;

namespace weft {

/// The docks of a window, in one of two arrangements that are remembered apart: all as tabs, or split, with
/// the timeline above the rest. A dock is on offer only while it has something to show.
class DockArea : public QMainWindow {
  Q_OBJECT
public:
  struct Entry {
    QString id;
    QDockWidget* dock = nullptr;
    DockPlace place = DockPlace::Main;
    std::function<bool()> applies;
    QAction* action = nullptr;  ///< Brings it forward.
    bool closed = false;        ///< By the user.
  };

  DockArea();

  /// The dock is named ID + "Dock". Call `reset` after the last.
  void add(const QString& id, const QString& title, QWidget* content, DockPlace place,
           std::function<bool()> applies);
  const std::vector<Entry>& entries() const { return entries_; }
  bool offers(const QString& id) const;
  /// Null for an unknown id.
  QWidget* contentOf(const QString& id) const;

  /// Opens a dock and raises its tab. It gets the keyboard if `takesKeys`, or if no dock in front has it.
  void bringForward(const QString& id, bool takesKeys = true);
  /// Raises the tab that many after the one with the keyboard.
  void stepThroughTabs(int by);
  void closeFocused();
  /// Asks each dock again whether it applies.
  void offerDocks();

  bool isSplit() const { return split_; }
  void setSplit(bool split);
  /// Puts all docks of this arrangement back.
  void reset();

  void saveSettings(QSettings& settings) const;
  void restoreSettings(const QSettings& settings);

protected:
  bool eventFilter(QObject* watched, QEvent* event) override;
  void showEvent(QShowEvent* event) override;

private:
  void arrange();
  void restoreOrArrange();
  void fitSizes();
  int version() const;
  const Entry* focused() const;

  std::vector<Entry> entries_;
  bool split_ = false, needsSizes_ = false;
  std::array<QByteArray, 2> states_;  ///< As tabs, and split.
};

}  // namespace weft
