// Prices an exchange on a large grid from the transfers into a few devices.
#pragma once

#include "simulator/collectives/Schedule.h"

namespace shardlens {

/// Whether this is an exchange in which each device has few enough partners to list.
bool canSample(const Collective &collective);

/// Makes `schedule`, whose footprint is set, one phase in which every device sends as much along
/// each span as the busiest of the sample receives. False if the sample receives nothing.
bool tryPlanSampled(const Topology &topology, const Collective &collective, Schedule &schedule);

} // namespace shardlens
