// When each buffer of a region is alive, for one order of its tasks.
#pragma once

#include "simulator/timeline/TaskGraph.h"

namespace shardlens {

/// Moment 0 is before the first task. In moment p + 1, the task at position p runs.
struct MemoryUse {
  /// Both inclusive.
  struct Lifetime {
    int32_t first = 0;
    int32_t last = 0;
  };

  /// By buffer.
  std::vector<Lifetime> lifetimes;
  /// By moment: the bytes of the buffers that are alive. A loop's own results count as part of its
  /// inside.
  std::vector<int64_t> bytes;
  int64_t peakBytes = 0;
  int32_t peakMoment = 0;
  /// What is left when the region ends.
  int64_t finalBytes = 0;
};

MemoryUse measureMemory(const TaskGraph &graph, const TaskOrder &order);

/// The bytes of the buffers that a task allocates.
int64_t writtenBytes(const TaskGraph &graph, const Task &task);

} // namespace shardlens
