// Which elements each device holds under a sharding.
//
// Every device runs the same code, so every buffer has `bufferShape`. Along each dimension it
// holds the halo before, the device's own elements, the halo after, and then padding.
#pragma once

#include "core/sharding/Sharding.h"

namespace shardlens {

/// `[start, end)`
struct Range {
  int64_t start = 0;
  int64_t end = 0;

  int64_t size() const { return end - start; }
  auto operator<=>(const Range &) const = default;
};

/// One range per dimension.
using Tile = llvm::SmallVector<Range, 4>;

/// Part number `index` of a dimension of `extent` elements.
Range rangeOf(const DimSharding &dim, UnevenRule rule, int64_t extent, int64_t index);

/// The elements that `device` owns, without halos. Empty ranges if it holds nothing.
Tile tileOf(const Sharding &sharding, ShapeRef shape, int64_t device);
/// The same with halos, cut off at the tensor's edges.
Tile tileWithHaloOf(const Sharding &sharding, ShapeRef shape, int64_t device);

/// The shape of the largest tile, without halos.
Shape localShape(const Sharding &sharding, ShapeRef shape);
/// The same with halos.
Shape bufferShape(const Sharding &sharding, ShapeRef shape);
int64_t bufferBytes(const Sharding &sharding, const TensorType &type);

/// Whether all tiles have one shape.
bool isEven(const Sharding &sharding, ShapeRef shape);

int64_t volumeOf(const Tile &tile);
/// `0:4`, and `[0:4, 2:6]`
std::string toString(Range range);
std::string toString(const Tile &tile);

/// Ranges that do not meet come out empty.
Tile intersect(const Tile &a, const Tile &b);

} // namespace shardlens
