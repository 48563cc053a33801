// Runs the integer code of a kernel on each device, to see where its copies go.
#pragma once

#include "core/support/Progress.h"

#include <llvm/ADT/MapVector.h>
#include <mlir/IR/Operation.h>

#include <map>
#include <set>

namespace shardlens::mosaic {

/// What one `tpu.enqueue_dma` sends from one device to another, over a whole call of its kernel.
struct Traffic {
  int64_t copies = 0;
  int64_t bytes = 0;
};

/// By source and target.
using TrafficTable = std::map<std::pair<int64_t, int64_t>, Traffic>;

struct Guess {
  std::string what;
  std::string effect;

  auto operator<=>(const Guess &) const = default;
};

struct Trace {
  /// For each copy that names a device, in the kernel's order.
  llvm::MapVector<mlir::Operation *, TrafficTable> copies;
  std::set<Guess> guesses;
};

/// `function` need not have been verified. Its first arguments are its position in its own grid.
Trace traceCopies(mlir::Operation *function, int64_t devices, const Progress &progress);

} // namespace shardlens::mosaic
