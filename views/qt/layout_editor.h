#pragma once
#include <QWidget>
#include <optional>
#include <vector>

#include "profiler/session/job_source.h"

class QComboBox;
class QGridLayout;
class QLabel;
class QLineEdit;

namespace weft {

/// A form of every `layout.*` key of a job, checked at each keystroke. A field's object name is its key.
class LayoutEditor : public QWidget {
  Q_OBJECT
public:
  LayoutEditor();

  /// Edits become overrides on top of `source`, which must be valid.
  void setJob(const JobSource& source);
  /// Marks the fields that differ from this job, which is the one that runs.
  void setReference(const Job& job);
  /// Fills the form from the reference, and then from "KEY=VALUE" `overrides`.
  void reset(const std::vector<std::string>& overrides = {});

  JobSource source() const;
  /// Empty while there is a problem.
  const std::optional<Job>& job() const { return job_; }

signals:
  void edited();

private:
  struct Field {
    std::string key;
    QLabel *name = nullptr, *problem = nullptr, *fixes = nullptr;
    QLineEdit* line = nullptr;
    QComboBox* choice = nullptr;

    QWidget* input() const;
    QString text() const;
    void setText(const QString& text) const;
  };

  void addField(QGridLayout& grid, const std::string& key, const char* help);
  void apply(const std::vector<std::string>& overrides);
  void validate();

  std::vector<Field> fields_;
  QLabel* otherProblems_;
  std::optional<JobSource> base_;
  std::map<std::string, QString> baseValues_, referenceValues_;
  std::optional<Job> job_;
};

}  // namespace weft
