#pragma once
#include <QTextBrowser>
#include <memory>

#include "profiler/analysis/summary.h"
#include "views/scene/selection.h"
#include "views/scene/theme.h"

namespace weft {

/// A run's findings, worst first, each with links to its evidence and its remedy; then its other figures.
class FindingsView : public QTextBrowser {
  Q_OBJECT
public:
  FindingsView();

  /// Shows `otherwise` if there is no summary.
  void setSummary(std::shared_ptr<const Summary> summary, const QString& otherwise);
  /// Whether there is a layout editor to send remedies to.
  void setCanEdit(bool canEdit);
  void setTheme(Theme theme);

signals:
  void evidenceChosen(const weft::Pick& pick);
  void remedyChosen(const std::vector<std::string>& overrides);

private:
  void follow(const QUrl& link);
  QString tinted(Ink ink, const QString& html) const;
  QString htmlOf(const Finding& finding, std::size_t index) const;
  QString htmlOfRun() const;
  void render();

  std::shared_ptr<const Summary> summary_;
  QString otherwise_;
  bool canEdit_ = false;
  Theme theme_ = Theme::Light;
  QString html_;
};

}  // namespace weft
