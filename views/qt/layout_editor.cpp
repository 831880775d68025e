#include "views/qt/layout_editor.h"

#include <QComboBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QWheelEvent>
#include <algorithm>
#include <array>

#include "views/qt/widgets.h"

namespace weft {
namespace {

constexpr std::string_view kTable = "layout.";

struct KeyGuide {
  const char* heading;  ///< Starts a group, or null.
  const char *key, *help;
};

// Keys that are missing here come last, so the form always has them all.
constexpr std::array<KeyGuide, 22> kGuide{{
    {"LLM grid", "dp", "Data-parallel replicas"},
    {nullptr, "tp", "Tensor-parallel ranks"},
    {nullptr, "pp", "Pipeline stages"},
    {nullptr, "cp", "Context-parallel ranks"},
    {nullptr, "ep", "Expert-parallel ranks, taken from dp·cp"},
    {"Encoders", "encoder.placement", "Where and when the encoders run"},
    {nullptr, "encoder.sp", "Ranks that share one long input"},
    {nullptr, "encoder.long_threshold", "Inputs with more positions are split over sp ranks"},
    {nullptr, "encoder.ranks", "The encoders' own ranks when disaggregated"},
    {nullptr, "encoder.zero", "1 shards the encoders' optimizer state"},
    {nullptr, "encoder.live_units",
     "Multiplexed units that keep their activations; further ones are recomputed"},
    {nullptr, "encoder.unit_fill",
     "A multiplexed unit grows while its media tokens fill at most this share of pp sequences"},
    {"Pipeline", "schedule", "The order of forwards and backwards"},
    {nullptr, "chunks", "Model parts on each stage"},
    {nullptr, "stage_layers", "Layers of each part, such as 3,5; empty is even"},
    {nullptr, "recompute", "One choice, or a list with one for each stage"},
    {"Balance and communication", "balance", "Whether samples are reordered to even out the work"},
    {nullptr, "balance_group", "Neighbouring ranks that reorder together"},
    {nullptr, "zero", "ZeRO level from 0 to 3, or a list with one for each stage"},
    {nullptr, "cp_mode", "How attention is split over context-parallel ranks"},
    {nullptr, "ranks_per_node", "For placing the heaviest traffic inside a node"},
    {nullptr, "bucket_mb", "Gradients are reduced in buckets of at least this size"},
}};

/// Scrolling the form must not change the choices that pass under the pointer.
class Choice final : public QComboBox {
  void wheelEvent(QWheelEvent* event) override { event->ignore(); }
};

std::map<std::string, QString> layoutValues(const Job& job) {
  std::map<std::string, QString> values;
  for (const auto& [key, value] : jobValues(job))
    if (key.starts_with(kTable)) values[key] = value == "[]" ? QString() : QString::fromStdString(value);
  return values;
}

QLabel* problemLabel(const QString& name) {
  QLabel* label = named(plainLabel({}, "problem"), name);
  label->setWordWrap(true);
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  label->hide();
  return label;
}

QString linkTo(const std::vector<std::string>& fix, const QColor& color) {
  QStringList changes;
  for (const std::string& change : fix) changes << richText(change);
  return QString("<a href=\"%1\" style='color:%2'>Use %3</a>")
      .arg(changes.join(';'), color.name(), changes.join(' ').remove("layout."));
}

void showLines(QLabel& label, const QStringList& lines, const char* separator = "\n") {
  label.setText(lines.join(separator));
  label.setVisible(!lines.empty());
}

}  // namespace

QWidget* LayoutEditor::Field::input() const { return line != nullptr ? static_cast<QWidget*>(line) : choice; }

QString LayoutEditor::Field::text() const {
  return (line != nullptr ? line->text() : choice->currentText()).trimmed();
}

void LayoutEditor::Field::setText(const QString& text) const {
  const QSignalBlocker quiet(input());
  if (line != nullptr)
    line->setText(text);
  else
    choice->setCurrentText(text);
}

LayoutEditor::LayoutEditor() : otherProblems_(problemLabel("otherProblems")) {
  setObjectName("fields");
  setAttribute(Qt::WA_StyledBackground);
  setEnabled(false);
  auto* grid = new QGridLayout(this);
  grid->setContentsMargins(10, 2, 10, 8);
  grid->setVerticalSpacing(3);
  grid->setColumnStretch(1, 1);
  grid->addWidget(otherProblems_, 0, 0, 1, 2);
  std::map<std::string, QString> unplaced = layoutValues({});
  for (const KeyGuide& guide : kGuide) {
    if (guide.heading != nullptr) {
      QLabel* heading = plainLabel(guide.heading, "heading");
      heading->setContentsMargins(0, 7, 0, 1);
      grid->addWidget(heading, grid->rowCount(), 0, 1, 2);
    }
    const std::string key = std::string(kTable) + guide.key;
    if (unplaced.erase(key) > 0) addField(*grid, key, guide.help);
  }
  for (const auto& [key, value] : unplaced) addField(*grid, key, "");
  grid->setRowStretch(grid->rowCount(), 1);
}

void LayoutEditor::addField(QGridLayout& grid, const std::string& key, const char* help) {
  const QString fullName = QString::fromStdString(key);
  Field field{key, plainLabel(fullName.section('.', -1)), problemLabel(fullName + ".problem"),
              problemLabel(fullName + ".fixes")};
  field.fixes->setTextFormat(Qt::RichText);
  field.fixes->setTextInteractionFlags(Qt::LinksAccessibleByMouse | Qt::LinksAccessibleByKeyboard);
  connect(field.fixes, &QLabel::linkActivated, this, [this](const QString& link) {
    std::vector<std::string> overrides;
    for (const QString& change : link.split(';')) overrides.push_back(change.toStdString());
    apply(overrides);
  });
  if (const std::vector<std::string> words = choicesOf(key); words.empty()) {
    field.line = new QLineEdit;
    if (key == "layout.stage_layers") field.line->setPlaceholderText(tr("even"));
    connect(field.line, &QLineEdit::textChanged, this, &LayoutEditor::validate);
  } else {
    field.choice = new Choice;
    for (const std::string& word : words) field.choice->addItem(QString::fromStdString(word));
    field.choice->setEditable(key == "layout.recompute");
    field.choice->setInsertPolicy(QComboBox::NoInsert);
    connect(field.choice, &QComboBox::currentTextChanged, this, &LayoutEditor::validate);
  }
  field.name->setBuddy(named(field.input(), fullName));
  for (QWidget* widget : {static_cast<QWidget*>(field.name), field.input()})
    widget->setToolTip(fullName + "\n" + help);
  const int row = grid.rowCount();
  grid.addWidget(field.name, row, 0);
  grid.addWidget(field.input(), row, 1);
  grid.addWidget(field.problem, row + 1, 0, 1, 2);
  grid.addWidget(field.fixes, row + 2, 0, 1, 2);
  fields_.push_back(field);
}

void LayoutEditor::setJob(const JobSource& source) {
  baseValues_ = referenceValues_ = layoutValues(source.resolve());
  base_ = source;
  setEnabled(true);
  reset();
}

void LayoutEditor::setReference(const Job& job) {
  referenceValues_ = layoutValues(job);
  validate();
}

void LayoutEditor::reset(const std::vector<std::string>& overrides) {
  for (const Field& field : fields_) field.setText(referenceValues_[field.key]);
  apply(overrides);
}

void LayoutEditor::apply(const std::vector<std::string>& overrides) {
  for (const Field& field : fields_) {
    for (const std::string& change : overrides)
      if (change.starts_with(field.key + "="))
        field.setText(QString::fromStdString(change.substr(field.key.size() + 1)));
  }
  validate();
}

JobSource LayoutEditor::source() const {
  if (!base_) return {};
  std::vector<std::string> overrides;
  for (const Field& field : fields_) {
    const QString text = field.text();
    if (text == baseValues_.at(field.key)) continue;
    const bool evenStages = text.isEmpty() && field.key == "layout.stage_layers";
    overrides.push_back(field.key + "=" + (evenStages ? "[]" : text.toStdString()));
  }
  return base_->with(overrides);
}

void LayoutEditor::validate() {
  if (!base_) return;
  std::map<std::string, QStringList> problems, fixes;
  try {
    job_ = source().resolve();
  } catch (const JobError& error) {
    job_.reset();
    for (const JobProblem& problem : error.problems()) {
      const bool inForm = baseValues_.contains(problem.key);
      // The links say the same as the message's last sentence.
      const QString message = qtText(problem.message);
      problems[inForm ? problem.key : ""]
          << (inForm ? message.section(" Nearest valid layout", 0, 0) : message);
      for (const std::vector<std::string>& fix : problem.fixes)
        fixes[problem.key] << linkTo(fix, palette().link().color());
    }
  }
  showLines(*otherProblems_, problems[""]);
  for (const Field& field : fields_) {
    showLines(*field.problem, problems[field.key]);
    showLines(*field.fixes, fixes[field.key], "<br>");
    setStyleProperty(*field.input(), "invalid", !problems[field.key].empty());
    setStyleProperty(*field.name, "edited", field.text() != referenceValues_[field.key]);
  }
  emit edited();
}

}  // namespace weft
