#include "tests/support/programs.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <QJsonDocument>
#include <QJsonObject>
#include <algorithm>
#include <cmath>
#include <csignal>
#include <sstream>
#include <thread>

#include "tests/support/tiny_job.h"

namespace weft {
namespace {

struct ProcessFacts {
  char state = 'X';
  pid_t parent = 0;
};

ProcessFacts factsOf(const std::string& pid) {
  const std::string line = readFile("/proc/" + pid + "/stat");
  ProcessFacts facts;
  if (const std::size_t nameEnd = line.rfind(')'); nameEnd != std::string::npos)
    std::istringstream(line.substr(nameEnd + 1)) >> facts.state >> facts.parent;
  return facts;
}

}  // namespace

std::string builtProgram(const std::string& name) { return WEFT_BIN_DIR "/" + name; }

RunningProgram::RunningProgram(const std::string& program, const std::vector<std::string>& arguments) {
  QStringList words;
  for (const std::string& argument : arguments) words << QString::fromStdString(argument);
  process_.setChildProcessModifier([] {
    ::setpgid(0, 0);
    std::signal(SIGHUP, SIG_DFL);  // Even if the tests run under nohup.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  });
  process_.start(QString::fromStdString(program), words);
  if (!process_.waitForStarted())
    throw std::runtime_error("Cannot start " + program + ": " + process_.errorString().toStdString());
  pid_ = static_cast<pid_t>(process_.processId());
}

ProgramResult RunningProgram::wait(std::chrono::seconds timeout) {
  process_.waitForFinished(static_cast<int>(std::chrono::milliseconds(timeout).count()));
  const bool exited =
      process_.state() == QProcess::NotRunning && process_.exitStatus() == QProcess::NormalExit;
  return {exited ? process_.exitCode() : -1, QString::fromUtf8(process_.readAllStandardOutput()),
          QString::fromUtf8(process_.readAllStandardError())};
}

ProgramResult runWeft(const std::vector<std::string>& arguments) {
  return RunningProgram(builtProgram("weft"), arguments).wait();
}

QJsonArray queryRun(const std::string& runFile, const std::string& sql) {
  const ProgramResult result = runWeft({"query", runFile, sql, "--json"});
  const QJsonDocument rows = QJsonDocument::fromJson(result.out.toUtf8());
  if (result.status != 0 || !rows.isArray())
    throw std::runtime_error("weft query failed: " + (result.err + result.out).toStdString());
  return rows.array();
}

std::vector<double> queryNumbers(const std::string& runFile, const std::string& sql) {
  std::vector<double> numbers;
  for (const QJsonValue row : queryRun(runFile, sql)) {
    const QJsonObject columns = row.toObject();
    numbers.push_back(columns.begin().value().toDouble(NAN));
  }
  return numbers;
}

bool eventually(const std::function<bool()>& condition, std::chrono::seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

std::vector<pid_t> childrenOf(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") == std::string::npos && factsOf(name).parent == parent)
      children.push_back(std::stoi(name));
  }
  std::ranges::sort(children);
  return children;
}

bool isRunning(pid_t pid) {
  const char state = factsOf(std::to_string(pid)).state;
  return state != 'X' && state != 'Z';
}

}  // namespace weft
