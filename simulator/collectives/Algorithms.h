// The phases of each algorithm.
#pragma once

#include "simulator/collectives/Schedule.h"

namespace shardlens {

/// The size of a collective as nccl-tests counts it: the gathered result of an all-gather or a
/// gather, and otherwise one device's operand.
double bufferBytesOf(const Collective &collective);

/// Whether sizes and groups alone define the traffic of this kind.
bool hasAlgorithms(CollectiveKind kind);

/// Replaces the phases of `schedule` with those of `algorithm` on its footprint, which has at
/// least one span. Returns false if the algorithm cannot carry out that kind there.
bool tryPlan(const Topology &topology, CollectiveKind kind, Algorithm algorithm, double bufferBytes,
             Schedule &schedule);

/// A regular pattern that stands in for point-to-point transfers that are not listed.
void planStandIn(const Topology &topology, const Collective &collective, Schedule &schedule);

} // namespace shardlens
