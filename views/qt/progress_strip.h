#pragma once
#include <QFrame>

class QLabel;
class QProgressBar;

namespace weft {

/// A strip across the window with what is under way, how far it is, and a way to cancel it. Hidden at first.
class ProgressStrip : public QFrame {
  Q_OBJECT
public:
  /// For "import", it is named "importBar", and has an "importActivity" and a "cancelImportButton".
  explicit ProgressStrip(const QString& name);

  /// With a negative `percent`, shows only that something is going on.
  void setProgress(const QString& activity, int percent);

signals:
  void cancelled();

private:
  QLabel* activity_;
  QProgressBar* progress_;
};

}  // namespace weft
