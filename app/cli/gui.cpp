#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "app/cli/job_arguments.h"

namespace weft {
namespace {

class Gui final : public Command {
public:
  Usage usage() override {
    return {
        "gui",
        "Open the workbench",
        {{"files", &files_, "FILE", "Run files and a job to open, and traces or folders of them to import"},
         setArgument(overrides_),
         {"--start", &start_, "", "Start training the job at once"},
         {"--runs", &runs_, "FOLDER", "Where new run files go; by default ./weft-runs"},
         {"--no-opengl", &noOpenGl_, "", "Paint charts without OpenGL"}},
        R"(Examples:
  weft gui run.weft
  weft gui traces/
  weft gui job.toml --set layout.pp=2 --start)"};
  }

  void run() override {
    std::vector<std::string> words{programBesideThisOne("weft-gui").string()};
    if (start_) words.emplace_back("--start");
    if (noOpenGl_) words.emplace_back("--no-opengl");
    if (!runs_.empty()) words.insert(words.end(), {"--runs", runs_});
    for (const std::string& change : overrides_) words.insert(words.end(), {"--set", change});
    for (const std::string& file : files_) {
      if (::access(file.c_str(), R_OK) != 0)
        throw std::invalid_argument(fmt::format("Cannot open {}: {}.", file, std::strerror(errno)));
      words.push_back(file.starts_with('-') ? "./" + file : file);
    }
    ::execv(words.front().c_str(), argumentVector(words).data());
    throw std::runtime_error(fmt::format(
        "Cannot start {}: {}. Builds with -DWEFT_GUI=OFF have no workbench; `weft report` shows a "
        "run without one.",
        words.front(), std::strerror(errno)));
  }

private:
  std::vector<std::string> files_, overrides_;
  std::string runs_;
  bool start_ = false, noOpenGl_ = false;
};

}  // namespace

std::unique_ptr<Command> guiCommand() { return std::make_unique<Gui>(); }

}  // namespace weft
