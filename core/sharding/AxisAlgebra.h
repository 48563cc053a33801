// Lists of axes and sub-axes, compared and cut without looking at single devices.
#pragma once

#include "core/sharding/Grid.h"

namespace shardlens {

/// The number of devices along `axes` together.
int64_t sizeOf(AxesRef axes);

/// Whether the two cannot split one tensor together: they share a part of an axis, or cut it in
/// ways that do not fit (`x:(1)2` and `x:(3)2` of an axis of 6).
bool conflicts(AxisRef a, AxisRef b);
bool conflicts(AxesRef a, AxesRef b);

/// Appends in canonical form: an axis of size 1 is dropped, and adjacent parts of an axis merge.
void appendAxis(Axes &axes, AxisRef axis);
void appendAxes(Axes &axes, AxesRef more);
Axes canonical(AxesRef axes);
/// The canonical form of a list whose order has no meaning.
Axes canonicalSet(AxesRef axes);

/// The major `size` devices of `axis`, and the rest. `size` must divide the axis.
AxisRef majorPart(AxisRef axis, int64_t size);
AxisRef minorPart(AxisRef axis, int64_t size);

/// The longest list that both start with. It may end in the major part of an axis.
Axes commonPrefix(AxesRef a, AxesRef b);
bool startsWith(AxesRef axes, AxesRef prefix);
/// What follows the prefix of `axes` that spans `size` devices, which must exist.
Axes dropPrefix(AxesRef axes, int64_t size);

/// The longest prefix of `axes` that can be used together with `taken`.
Axes prefixAvoiding(AxesRef axes, AxesRef taken);
/// The parts of `axes` that can be used together with `taken`, in order.
Axes without(AxesRef axes, AxesRef taken);
/// The parts of `axes` that `without` leaves out, in order.
Axes within(AxesRef axes, AxesRef taken);

} // namespace shardlens
