// Questions about a sharding that few callers ask.
#pragma once

#include "core/sharding/Sharding.h"

#include <llvm/ADT/STLExtras.h>

namespace shardlens {

/// Split, pending and manual axes, each as it is written: no two parts of an axis are merged.
inline Axes usedAxes(const Sharding &sharding) {
  Axes used;
  for (const DimSharding &dim : sharding.dims) {
    used.append(dim.axes);
  }
  used.append(sharding.pending);
  used.append(sharding.manual);
  return used;
}

inline bool hasHalos(const Sharding &sharding) {
  return llvm::any_of(sharding.dims, [](const DimSharding &dim) { return !dim.halo.empty(); });
}

inline bool hasOffsets(const Sharding &sharding) {
  return llvm::any_of(sharding.dims, [](const DimSharding &dim) { return !dim.offsets.empty(); });
}

/// Only a tensor on a single device leaves the others without a tile.
inline bool holdsTile(const Sharding &sharding, int64_t device) {
  return !sharding.device || *sharding.device == device;
}

inline Sharding withoutHalos(Sharding sharding) {
  for (DimSharding &dim : sharding.dims) {
    dim.halo = {};
  }
  return sharding;
}

} // namespace shardlens
