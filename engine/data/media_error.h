#pragma once
#include <stdexcept>

namespace weft {

/// A picture or clip that cannot be decoded. From a Dataset, the message names the file and the manifest's
/// line.
class MediaError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

}  // namespace weft
