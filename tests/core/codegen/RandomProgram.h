// Seeded programs: chains of products, reductions, reshapes and loops under random shardings.
#pragma once

#include "core/sharding/TensorType.h"

#include <string>

namespace shardlens::testing {

std::string randomProgram(unsigned seed, ShapeRef grid);

} // namespace shardlens::testing
