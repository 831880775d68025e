#pragma once
#include <QDialog>
#include <memory>

#include "views/report/report_request.h"

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;

namespace weft {

struct RunOutline;

/// Asks what report to write. It checks the answer as it is typed, and leaves the writing to its host.
class ExportDialog : public QDialog {
  Q_OBJECT
public:
  /// Starts with what `proposal` says.
  ExportDialog(const ReportRequest& proposal, std::shared_ptr<const RunOutline> outline,
               QWidget* parent = nullptr);

  void accept() override;

signals:
  void chosen(const weft::ReportRequest& request);

private:
  /// Throws std::invalid_argument for what has to be corrected.
  ReportRequest request() const;
  ReportFormat format() const;
  QWidget* withBrowseButton(QLineEdit* path, bool saving);
  void renameForFormat();
  void followName();
  std::optional<ReportRequest> check();

  std::filesystem::path run_;
  std::shared_ptr<const RunOutline> outline_;
  QComboBox *format_, *table_;
  QLineEdit *file_, *steps_, *ranks_, *baseline_;
  QCheckBox *hideHosts_, *hideSamples_, *dark_;
  QLabel* problem_;
  QPushButton* export_ = nullptr;
};

}  // namespace weft
