#include "core/reshard/Cuts.h"

#include "core/sharding/AxisAlgebra.h"
#include "core/support/Arithmetic.h"

#include <llvm/ADT/STLExtras.h>

namespace shardlens {

std::optional<Axes> commonParts(const Grid &grid, AxesRef named) {
  Axes parts;
  for (const AxisRef whole : grid.allAxes()) {
    llvm::SmallVector<int32_t, 8> cuts{1, whole.size};
    for (const AxisRef part : named) {
      if (part.axis == whole.axis) {
        cuts.append({part.preSize, part.preSize * part.size});
      }
    }
    llvm::sort(cuts);
    for (const auto [start, end] : llvm::zip(cuts, llvm::drop_begin(cuts))) {
      if (end % start != 0) {
        return std::nullopt;
      }
      if (end > start) {
        parts.push_back({.axis = whole.axis, .preSize = start, .size = end / start});
      }
    }
  }
  return parts;
}

bool boundariesNest(UnevenRule rule, int64_t extent, int64_t coarse, int64_t fine) {
  if (coarse == 1 || coarse == fine || extent % fine == 0) {
    return true;
  }
  if (rule == UnevenRule::PadToCeiling) {
    return extent == 1 || ceilDivide(extent, coarse) == ceilDivide(extent, fine) * (fine / coarse);
  }
  return extent % fine == 1 || extent % fine == fine - 1;
}

bool isPlain(const DimSharding &dim, int64_t extent) {
  return dim.offsets.empty() && dim.halo.empty() && extent % sizeOf(dim.axes) == 0;
}

bool keepsTiles(const DimSharding &from, const DimSharding &to) {
  return from.axes == to.axes && from.offsets == to.offsets;
}

} // namespace shardlens
