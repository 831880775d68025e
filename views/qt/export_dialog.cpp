#include "views/qt/export_dialog.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>

#include "views/qt/widgets.h"
#include "views/report/report_source.h"

namespace weft {

ExportDialog::ExportDialog(const ReportRequest& proposal, std::shared_ptr<const RunOutline> outline,
                           QWidget* parent)
    : QDialog(parent),
      run_(proposal.run),
      outline_(std::move(outline)),
      format_(named(new QComboBox, "exportFormat")),
      table_(named(new QComboBox, "exportTable")),
      file_(named(new QLineEdit(qtPath(proposal.output)), "exportFile")),
      steps_(named(new QLineEdit(qtText(stepsArgument(proposal.options.steps))), "exportSteps")),
      ranks_(named(new QLineEdit(qtText(ranksArgument(proposal.options.ranks))), "exportRanks")),
      baseline_(named(new QLineEdit(qtPath(proposal.options.baseline)), "exportBaseline")),
      hideHosts_(named(new QCheckBox(tr("&Host names and addresses")), "exportHideHosts")),
      hideSamples_(named(new QCheckBox(tr("S&ample content: logs, notes, the job's text and paths")),
                         "exportHideSamples")),
      dark_(named(new QCheckBox(tr("&Dark")), "exportDark")),
      problem_(named(plainLabel({}, "problem"), "exportProblem")) {
  setObjectName("exportDialog");
  setWindowTitle(tr("Export a report"));
  setMinimumWidth(600);
  format_->addItems({tr("Web page with a timeline that zooms (HTML)"), tr("Pages (PDF)"),
                     tr("Vector picture (SVG)"), tr("Picture (PNG)"), tr("One table (CSV)"),
                     tr("Figures and tables (JSON)"), tr("The whole run, for Perfetto (Chrome trace)")});
  for (const std::string& name : csvTableNames()) table_->addItem(qtText(name));
  if (!proposal.options.baseline.empty()) table_->setCurrentText("differences");
  steps_->setPlaceholderText(tr("All, or such as 10-20"));
  ranks_->setPlaceholderText(tr("All, or such as 0-7,64"));
  baseline_->setPlaceholderText(tr("None, or an earlier run for before and after"));
  hideHosts_->setChecked(proposal.options.hideHosts);
  hideSamples_->setChecked(proposal.options.hideSamples);
  dark_->setChecked(proposal.options.dark);
  problem_->setWordWrap(true);
  problem_->setMinimumHeight(2 * problem_->fontMetrics().lineSpacing());

  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  export_ = named(buttons->button(QDialogButtonBox::Ok), "exportButton");
  auto* form = new QFormLayout(this);
  form->addRow(tr("&Format"), format_);
  form->addRow(tr("&Table"), table_);
  form->addRow(tr("File"), withBrowseButton(file_, true));
  form->addRow(tr("&Steps"), steps_);
  form->addRow(tr("&Ranks"), ranks_);
  form->addRow(tr("Compare with"), withBrowseButton(baseline_, false));
  form->addRow(tr("Leave out"), hideHosts_);
  form->addRow("", hideSamples_);
  form->addRow(tr("Colours"), dark_);
  form->addRow(problem_);
  form->addRow(buttons);

  for (QLineEdit* field : {steps_, ranks_, baseline_}) {
    field->setClearButtonEnabled(true);
    connect(field, &QLineEdit::textChanged, this, &ExportDialog::check);
  }
  for (QCheckBox* box : {hideHosts_, hideSamples_})
    connect(box, &QCheckBox::toggled, this, &ExportDialog::check);
  connect(file_, &QLineEdit::textChanged, this, &ExportDialog::followName);
  connect(format_, &QComboBox::activated, this, &ExportDialog::renameForFormat);
  connect(table_, &QComboBox::activated, this, &ExportDialog::check);
  connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  followName();
}

ReportRequest ExportDialog::request() const {
  ReportRequest request{run_, stdPath(file_->text())};
  request.options.hideHosts = hideHosts_->isChecked();
  request.options.hideSamples = hideSamples_->isChecked();
  if (steps_->isEnabled()) {
    request.options.steps = parseSteps(steps_->text().toStdString());
    request.options.ranks = parseRanks(ranks_->text().toStdString());
    request.options.baseline = stdPath(baseline_->text());
  }
  request.options.dark = dark_->isChecked();
  if (table_->isEnabled()) request.options.table = table_->currentText().toStdString();
  checkRequest(request);
  narrowedTo(*outline_, request.options);
  if (!request.options.baseline.empty() && !QFileInfo(baseline_->text()).isFile())
    throw std::invalid_argument("There is no run " + request.options.baseline.string() + " to compare with.");
  return request;
}

ReportFormat ExportDialog::format() const { return static_cast<ReportFormat>(format_->currentIndex()); }

QWidget* ExportDialog::withBrowseButton(QLineEdit* path, bool saving) {
  auto* row = new QWidget;
  auto* layout = new QHBoxLayout(row);
  auto* button = new QPushButton(tr("Browse…"));
  button->setAutoDefault(false);
  layout->setContentsMargins({});
  layout->addWidget(path);
  layout->addWidget(button);
  connect(button, &QPushButton::clicked, this, [this, path, saving] {
    auto* files =
        new QFileDialog(this, windowTitle(), qtPath(run_.parent_path()), saving ? "" : tr("Runs (*.weft)"));
    files->setAttribute(Qt::WA_DeleteOnClose);
    files->setAcceptMode(saving ? QFileDialog::AcceptSave : QFileDialog::AcceptOpen);
    files->setOption(QFileDialog::DontConfirmOverwrite);
    files->setDefaultSuffix(saving ? kReportExtensions.at(format_->currentIndex()) : "");
    files->selectFile(path->text());
    connect(files, &QFileDialog::fileSelected, path, &QLineEdit::setText);
    files->open();
  });
  return row;
}

void ExportDialog::renameForFormat() {
  QString name = file_->text();
  for (auto extension = kReportExtensions.rbegin(); extension != kReportExtensions.rend(); ++extension)
    if (name.endsWith(*extension, Qt::CaseInsensitive)) name.chop(QString(*extension).size());
  file_->setText(name + kReportExtensions.at(format_->currentIndex()));
}

void ExportDialog::followName() {
  try {
    format_->setCurrentIndex(static_cast<int>(reportFormatOf(stdPath(file_->text()))));
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): check() shows it.
  }
  table_->setEnabled(format() == ReportFormat::Csv);
  dark_->setEnabled(needsPainter(format()) || format() == ReportFormat::Svg);
  for (QWidget* field : std::array<QWidget*, 3>{steps_, ranks_, baseline_->parentWidget()})
    field->setEnabled(format() != ReportFormat::Trace);
  check();
}

void ExportDialog::accept() {
  const std::optional<ReportRequest> checked = check();
  if (!checked) return;
  emit chosen(*checked);
  QDialog::accept();
}

std::optional<ReportRequest> ExportDialog::check() {
  std::optional<ReportRequest> checked;
  QString problem;
  try {
    checked = request();
  } catch (const std::invalid_argument& error) {
    problem = qtText(error.what());
  }
  const bool replaces = problem.isEmpty() && QFileInfo::exists(file_->text());
  export_->setEnabled(problem.isEmpty());
  export_->setText(replaces ? tr("Replace") : tr("Export"));
  problem_->setText(replaces ? tr("That file exists, and will be replaced.") : problem);
  return checked;
}

}  // namespace weft
