#pragma once
#include <QTemporaryDir>
#include <string>
#include <vector>

namespace weft {

/// While it lives, this process and those it starts keep their temporary folders and their cache in a
/// folder of their own.
class ScratchRoot {
public:
  ScratchRoot();
  ~ScratchRoot();

  /// The paths of Weft's temporary folders that exist now.
  std::vector<std::string> leftovers() const;

private:
  QTemporaryDir folder_;
  QByteArray oldTemporary_, oldCache_;
};

}  // namespace weft
