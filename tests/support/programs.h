#pragma once
#include <sys/types.h>

#include <QJsonArray>
#include <QProcess>
#include <QString>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace weft {

/// The path of a program of this build, such as "weft-worker".
std::string builtProgram(const std::string& name);

struct ProgramResult {
  int status = -1;  ///< -1 if it was killed or did not end in time.
  QString out, err;
};

/// A program under way, leading a process group as if a shell had started it. Destruction kills it.
class RunningProgram {
public:
  RunningProgram(const std::string& program, const std::vector<std::string>& arguments);

  pid_t pid() const { return pid_; }
  ProgramResult wait(std::chrono::seconds timeout = std::chrono::seconds(300));

private:
  QProcess process_;
  pid_t pid_ = 0;
};

ProgramResult runWeft(const std::vector<std::string>& arguments);

/// The rows of `weft query --json`, as objects. Throws std::runtime_error if it fails.
QJsonArray queryRun(const std::string& runFile, const std::string& sql);
/// The values of a query with one column; NaN for NULL.
std::vector<double> queryNumbers(const std::string& runFile, const std::string& sql);

/// Polls until `condition` holds, and returns whether it did in time.
bool eventually(const std::function<bool()>& condition,
                std::chrono::seconds timeout = std::chrono::seconds(120));

/// The processes that `parent` started and has not reaped, by pid.
std::vector<pid_t> childrenOf(pid_t parent);
/// False for a zombie too.
bool isRunning(pid_t pid);

inline std::string toStdString(const QString& text) { return text.toStdString(); }
inline std::string toStdString(const std::string& text) { return text; }

}  // namespace weft

/// Checks that a QString or std::string holds `part`, and shows it if not.
#define VERIFY_CONTAINS(text, part) \
  QVERIFY2(weft::toStdString(text).find(part) != std::string::npos, weft::toStdString(text).c_str())
