#include "views/qt/layout_editor.h"

#include <QComboBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QWheelEvent>
#include <algorithm>
#include <array>

#include "engine/job/job_edit.h"
#include "engine/job/settings.h"
#include "engine/plan/model_shard.h"
#include "views/qt/job_document.h"
#include "views/qt/stage_bar.h"
#include "views/qt/widgets.h"

namespace weft {
namespace {

constexpr std::string_view kTable = "layout.";

struct KeyGuide {
  const char* heading;  ///< Starts a group, or null.
  const char *key, *help;
};

// Keys that are missing here come last, so the form always has them all.
constexpr std::array<KeyGuide, 27> kGuide{{
    {"LLM grid", "dp", "Data-parallel replicas"},
    {nullptr, "tp", "Tensor-parallel ranks"},
    {nullptr, "pp", "Pipeline stages"},
    {nullptr, "cp", "Context-parallel ranks"},
    {nullptr, "ep", "Expert-parallel ranks, taken from dp·cp"},
    {nullptr, "micro_batch", "Sequences in a microbatch; more take more memory, and can speed up short ones"},
    {"Encoders", "encoder.placement", "Where and when the encoders run"},
    {nullptr, "encoder.sp", "Ranks that share one long input"},
    {nullptr, "encoder.long_threshold", "Inputs with more positions are split over sp ranks"},
    {nullptr, "encoder.ranks", "The encoders' own ranks when disaggregated"},
    {nullptr, "encoder.zero", "1 shards the encoders' optimizer state"},
    {nullptr, "encoder.live_units",
     "Multiplexed units that keep their activations; further ones are recomputed"},
    {nullptr, "encoder.unit_fill",
     "A multiplexed unit grows while its media tokens fill at most this share of pp microbatches"},
    {"Pipeline", "schedule", "The order of forwards and backwards"},
    {nullptr, "chunks", "Model parts on each stage"},
    {nullptr, "group_size", "Microbatches that the elastic schedule takes through a chunk together"},
    {nullptr, "stage_layers", "Layers of each part, such as 3,5; empty is even"},
    {nullptr, "recompute", "One choice, or a list with one for each stage"},
    {nullptr, "layer_recompute", "A list with a choice for each layer, in place of recompute"},
    {nullptr, "offload", "What layers keep for the backward pass waits in host memory"},
    {nullptr, "adapt_every", "Steps between searches for a better split while training; 0 never searches"},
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

using Values = std::map<std::string, QString>;

QString shown(const std::string& value) {
  return value == "[]" || value == "\"\"" ? QString() : qtText(value);
}

Values layoutValues(const Job& job) {
  Values values;
  for (const auto& [key, value] : jobValues(job))
    if (key.starts_with(kTable)) values[key] = shown(value);
  return values;
}

/// As they are written, right or wrong. Throws JobError unless `text` is TOML.
Values layoutValues(const std::string& text) {
  Values values = layoutValues(Job{});
  for (const Setting& setting : settingsOfFile(text, {}))
    if (values.contains(setting.key)) values[setting.key] = shown(spellAsOverride(setting.value));
  return values;
}

QLabel* problemLabel(const QString& name) {
  QLabel* label = wrapping(named(plainLabel({}, "problem"), name));
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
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
  if (text == this->text()) return;
  const QSignalBlocker quiet(input());
  if (line != nullptr) {
    line->setText(text);
  } else if (choice->isEditable()) {
    choice->setCurrentText(text);
  } else {
    choice->setPlaceholderText(text);
    choice->setCurrentIndex(choice->findText(text));
  }
}

LayoutEditor::LayoutEditor(JobDocument& document)
    : document_(document), otherProblems_(problemLabel("otherProblems")), stageBar_(new StageBar) {
  setObjectName("fields");
  setAttribute(Qt::WA_StyledBackground);
  setEnabled(false);
  auto* grid = new QGridLayout(this);
  grid->setContentsMargins(10, 2, 10, 8);
  grid->setVerticalSpacing(3);
  grid->setColumnStretch(1, 1);
  grid->addWidget(otherProblems_, 0, 0, 1, 2);
  Values unplaced = layoutValues(Job{});
  for (const KeyGuide& guide : kGuide) {
    if (guide.heading != nullptr) {
      QLabel* heading = plainLabel(guide.heading, "heading");
      heading->setContentsMargins(0, 7, 0, 1);
      grid->addWidget(heading, grid->rowCount(), 0, 1, 2);
    }
    const std::string key = std::string(kTable) + guide.key;
    if (unplaced.erase(key) > 0) addField(*grid, key, guide.help);
    if (key == "layout.stage_layers") grid->addWidget(stageBar_, grid->rowCount(), 0, 1, 2);
  }
  for (const auto& [key, value] : unplaced) addField(*grid, key, "");
  grid->setRowStretch(grid->rowCount(), 1);
  connect(stageBar_, &StageBar::splitChosen, this, &LayoutEditor::takeSplit);
  connect(&document_, &JobDocument::changed, this, &LayoutEditor::showDocument);
}

void LayoutEditor::addField(QGridLayout& grid, const std::string& key, const char* help) {
  const QString fullName = QString::fromStdString(key);
  Field field{key, plainLabel(fullName.section('.', -1)), problemLabel(fullName + ".problem"),
              problemLabel(fullName + ".fixes")};
  field.fixes->setTextFormat(Qt::RichText);
  field.fixes->setTextInteractionFlags(Qt::LinksAccessibleByMouse | Qt::LinksAccessibleByKeyboard);
  connect(field.fixes, &QLabel::linkActivated, this, &LayoutEditor::applyFix);
  QLineEdit* typedIn = nullptr;
  if (const std::vector<std::string> words = choicesOf(key); words.empty()) {
    typedIn = field.line = new QLineEdit;
    if (key == "layout.stage_layers") field.line->setPlaceholderText(tr("even"));
    connect(field.line, &QLineEdit::textChanged, this,
            [this, key](const QString& text) { write(key, text, true); });
  } else {
    field.choice = new Choice;
    for (const std::string& word : words) field.choice->addItem(QString::fromStdString(word));
    field.choice->setEditable(key.ends_with("recompute"));
    field.choice->setInsertPolicy(QComboBox::NoInsert);
    typedIn = field.choice->lineEdit();
    connect(field.choice, &QComboBox::currentTextChanged, this,
            [this, key, typedIn](const QString& text) { write(key, text, typedIn != nullptr); });
  }
  if (typedIn != nullptr) connect(typedIn, &QLineEdit::editingFinished, &document_, &JobDocument::endGroup);
  document_.takeUndoKeysOf(*field.input());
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

void LayoutEditor::setReference(const Job& job) {
  referenceValues_ = layoutValues(job);
  showProblems();
}

void LayoutEditor::write(const std::string& key, const QString& typed, bool typing) {
  const QString value = typed.trimmed(), name = QString::fromStdString(key);
  const auto rewrite = [&](const std::string& text) {
    if (layoutValues(text).at(key) == value) return text;
    return withValue(text, key,
                     value.isEmpty() && layoutValues(Job{}).at(key).isEmpty() ? "[]" : value.toStdString());
  };
  try {
    const QScopedValueRollback writing(writing_, key);
    document_.edit(tr("Set %1").arg(name), rewrite, typing ? name : QString());
  } catch (const JobError&) {
    showDocument();  // The text has a table in this key's place, and says so.
  }
}

void LayoutEditor::applyFix(const QString& link) {
  std::vector<std::string> overrides;
  for (const QString& change : link.split(';')) overrides.push_back(change.toStdString());
  try {
    document_.edit(tr("Use the Nearest Layout"),
                   [&](const std::string& text) { return withOverrides(text, overrides); });
  } catch (const JobError&) {
    showDocument();
  }
}

void LayoutEditor::takeSplit(const std::vector<int>& layers) {
  QStringList counts;
  for (const int count : layers) counts << QString::number(count);
  write("layout.stage_layers", counts.join(','), false);
  showDocument();
  emit boundaryMoved();
}

void LayoutEditor::showSplit() {
  std::vector<int> layers, stages;
  if (const std::optional<Job>& job = document_.job()) {
    const RankGrid grid(job->layout);
    for (int part = 0; part < grid.parts(); ++part) {
      layers.push_back(static_cast<int>(layersOfPart(*job, part).size()));
      stages.push_back(grid.stageOfPart(part));
    }
  }
  stageBar_->setSplit(layers, std::move(stages));
}

void LayoutEditor::showDocument() {
  setEnabled(true);
  Values values;
  try {
    values = document_.job() ? layoutValues(*document_.job()) : layoutValues(document_.source().text);
  } catch (const JobError&) {
    values.clear();  // The fields wait until the text is TOML again.
  }
  for (const Field& field : fields_) {
    field.input()->setEnabled(!values.empty());
    if (!values.empty() && field.key != writing_) field.setText(values[field.key]);
  }
  showSplit();
  showProblems();
}

void LayoutEditor::showProblems() {
  constexpr qsizetype kMostOthers = 3;
  std::map<std::string, QStringList> problems, fixes;
  for (const JobProblem& problem : document_.problems()) {
    const QString message = qtText(problem.message);
    if (std::ranges::count(fields_, problem.key, &Field::key) == 0) {
      problems[""] << (problem.line > 0 ? tr("Line %1: %2").arg(problem.line).arg(message) : message);
      continue;
    }
    // The links say the same as the message's last sentence.
    problems[problem.key] << message.section(" Nearest valid layout", 0, 0);
    for (const std::vector<std::string>& fix : problem.fixes)
      fixes[problem.key] << linkTo(fix, palette().link().color());
  }
  showLines(*otherProblems_, problems[""].mid(0, kMostOthers));
  for (const Field& field : fields_) {
    showLines(*field.problem, problems[field.key]);
    showLines(*field.fixes, fixes[field.key], "<br>");
    setStyleProperty(*field.input(), "invalid", !problems[field.key].empty());
    setStyleProperty(*field.name, "edited", field.text() != referenceValues_[field.key]);
  }
}

}  // namespace weft
