// Where axes and dimensions are cut, and whether two ways of cutting fit together.
#pragma once

#include "core/sharding/Sharding.h"

namespace shardlens {

/// The grid's axes in order, cut wherever one of `named` starts or ends. Nothing if those cuts do
/// not fit together, as when 6 devices are both 2x3 and 3x2.
std::optional<Axes> commonParts(const Grid &grid, AxesRef named);

/// Whether every boundary between `coarse` tiles is also one between `fine` tiles.
bool boundariesNest(UnevenRule rule, int64_t extent, int64_t coarse, int64_t fine);

/// Whether all tiles of the dimension have one size, and no halos.
bool isPlain(const DimSharding &dim, int64_t extent);

/// Whether the two differ only in halos.
bool keepsTiles(const DimSharding &from, const DimSharding &to);

} // namespace shardlens
