#pragma once
#include <QJsonObject>
#include <QTemporaryDir>

#include "tests/support/programs.h"

namespace weft {

/// A run file that `weft record` writes.
class RecordedRun {
public:
  using Words = std::vector<std::string>;

  std::string file() const { return folder_.filePath("a run é.weft").toStdString(); }
  /// The arguments of `weft`.
  Words words(const Words& command, const Words& options = {}) const {
    Words all{"record", "-o", file()};
    all.insert(all.end(), options.begin(), options.end());
    all.emplace_back("--");
    all.insert(all.end(), command.begin(), command.end());
    return all;
  }
  ProgramResult record(const Words& command, const Words& options = {}) const {
    return runWeft(words(command, options));
  }
  /// A query with one text column, as its rows with "; " between them.
  QString rows(const std::string& sql) const {
    QStringList texts;
    for (const QJsonValue row : queryRun(file(), sql))
      texts << row.toObject().begin()->toVariant().toString();
    return texts.join("; ");
  }

private:
  QTemporaryDir folder_;
};

inline std::string testProgram(const std::string& name) { return builtProgram("../tests/bin/" + name); }

}  // namespace weft
