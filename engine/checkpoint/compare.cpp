#include "engine/checkpoint/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "engine/checkpoint/tensor_files.h"

namespace weft {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

double relativeDifference(const std::vector<float>& expected, const std::vector<float>& actual) {
  double difference = 0, size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    difference += std::pow(double{actual[i]} - expected[i], 2);
    size += std::pow(double{expected[i]}, 2);
  }
  if (!std::isfinite(difference)) return kInfinite;
  return difference == 0 ? 0 : std::sqrt(difference / size);
}

}  // namespace

std::vector<TensorDifference> compareTensors(const std::filesystem::path& expected,
                                             const std::filesystem::path& actual) {
  const TensorFolder left(expected), right(actual);
  std::vector<std::string> names = left.names();
  for (const std::string& name : right.names())
    if (!left.contains(name)) names.push_back(name);
  // Version order puts layer 2 before layer 10.
  std::ranges::sort(
      names, [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });

  std::vector<TensorDifference> differences;
  for (const std::string& name : names) {
    const bool alike =
        left.contains(name) && right.contains(name) && left.shapeOf(name) == right.shapeOf(name);
    differences.push_back(
        {name, alike ? relativeDifference(left.readWhole(name), right.readWhole(name)) : kInfinite});
  }
  return differences;
}

}  // namespace weft
