#include "simulator/timeline/Memory.h"

#include "core/support/Arithmetic.h"

#include <llvm/ADT/STLExtras.h>

namespace shardlens {
namespace {

std::vector<MemoryUse::Lifetime> findLifetimes(const TaskGraph &graph, const TaskOrder &order) {
  std::vector<MemoryUse::Lifetime> lifetimes(graph.buffers.size());
  int32_t moment = 0;
  for (const TaskId id : order) {
    ++moment;
    for (const BufferId written : graph.tasks[id].writes) {
      lifetimes[written] = {moment, moment};
    }
    for (const BufferId read : graph.tasks[id].reads) {
      lifetimes[read].last = moment;
    }
  }
  for (auto [lifetime, buffer] : llvm::zip_equal(lifetimes, graph.buffers)) {
    if (buffer.kept) {
      lifetime.last = moment;
    }
  }
  moment = 0;
  for (const TaskId id : order) {
    ++moment;
    BufferId served = kNone;
    for (const auto [read, written] : graph.tasks[id].reuses) {
      if (written != served && lifetimes[read].last == moment && !graph.buffers[read].kept) {
        --lifetimes[read].last;
        served = written;
      }
    }
  }
  return lifetimes;
}

} // namespace

MemoryUse measureMemory(const TaskGraph &graph, const TaskOrder &order) {
  MemoryUse use{.lifetimes = findLifetimes(graph, order)};
  std::vector<int64_t> changes(order.size() + 2);
  for (const auto [lifetime, buffer] : llvm::zip_equal(use.lifetimes, graph.buffers)) {
    changes[lifetime.first] = checkedAdd(changes[lifetime.first], buffer.bytes);
    changes[lifetime.last + 1] = checkedAdd(changes[lifetime.last + 1], -buffer.bytes);
    use.finalBytes = checkedAdd(use.finalBytes, buffer.kept ? buffer.bytes : 0);
  }
  use.bytes.reserve(order.size() + 1);
  int64_t alive = 0;
  for (int32_t moment = 0; moment <= std::ssize(order); ++moment) {
    alive = checkedAdd(alive, changes[moment]);
    int64_t bytes = alive;
    if (moment > 0 && graph.tasks[order[moment - 1]].kind == TaskKind::Control) {
      const Task &task = graph.tasks[order[moment - 1]];
      bytes = checkedAdd(bytes, std::max<int64_t>(0, task.innerBytes - writtenBytes(graph, task)));
    }
    use.bytes.push_back(bytes);
    if (bytes > use.peakBytes) {
      use.peakBytes = bytes;
      use.peakMoment = moment;
    }
  }
  return use;
}

int64_t writtenBytes(const TaskGraph &graph, const Task &task) {
  int64_t bytes = 0;
  for (const BufferId written : task.writes) {
    bytes = checkedAdd(bytes, graph.buffers[written].bytes);
  }
  return bytes;
}

} // namespace shardlens
