#include "profiler/import/pending_file.h"

#include <fmt/core.h>

#include <cstdlib>
#include <stdexcept>

namespace weft {

PendingFile::PendingFile(std::filesystem::path target, IfExists ifExists)
    : target_(std::move(target)), ifExists_(ifExists) {
  checkTarget();
  // A folder, since SQLite keeps other files beside its own.
  std::string name = (target_.parent_path() / ".weft-partial-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr)
    throw std::invalid_argument(
        fmt::format("Cannot create '{}': {}. Choose a folder that exists and that you can write to.",
                    target_.string(), std::generic_category().message(errno)));
  folder_ = name;
}

PendingFile::~PendingFile() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void PendingFile::checkTarget() const {
  std::error_code ignored;
  if (!target_.has_filename() || std::filesystem::is_directory(target_, ignored))
    throw std::invalid_argument(fmt::format("'{}' is a folder. Name a file to write.", target_.string()));
  if (ifExists_ == IfExists::Refuse && exists(std::filesystem::symlink_status(target_, ignored)))
    throw std::invalid_argument(fmt::format(
        "'{}' already exists. Choose another name for the run, or remove it first.", target_.string()));
}

void PendingFile::publish() {
  checkTarget();
  std::error_code error;
  std::filesystem::rename(path(), target_, error);
  if (error)
    throw std::runtime_error(fmt::format("Cannot write '{}': {}.", target_.string(), error.message()));
}

}  // namespace weft
