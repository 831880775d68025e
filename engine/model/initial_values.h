#pragma once
#include <cstdint>
#include <span>

#include "engine/plan/parameter_spec.h"

namespace weft {

/// Fills in `range` of the parameter's box. A value depends only on the seed, the name and its place in the
/// whole tensor, so weights start the same however they are sharded.
void initialValues(const ParameterSpec& parameter, IndexRange range, std::uint64_t seed,
                   std::span<float> values);

}  // namespace weft
