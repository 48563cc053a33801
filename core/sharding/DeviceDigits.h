// Arrays of devices seen as numbers in a mixed radix, which is what makes them axes.
//
// In a regular array, the device at a row-major index is found by writing the index in digits and
// adding up each digit's value times its stride. `<=[2,4]T(1,0)` has a digit of size 4 and stride
// 1, then one of size 2 and stride 4. A digit is a (sub-)axis of any grid whose strides fit it.
#pragma once

#include "core/sharding/HloSharding.h"

namespace shardlens {

struct Digit {
  int64_t size = 1;
  int64_t stride = 1;
};

/// Major to minor. None has size 1.
using Digits = llvm::SmallVector<Digit, 4>;

/// The digits of each dimension, or nothing if the array is not regular.
std::optional<std::vector<Digits>> digitsByDim(const DeviceArray &array);

/// The axes along which positions of `grid` step as `digits` do, if there are any.
std::optional<Axes> axesOfDigits(const Grid &grid, llvm::ArrayRef<Digit> digits);

/// The array whose dimensions run along `dims`, which use up all of `grid`. `ids` gives the device
/// at each position of the grid; without dimensions, the grid's own order does.
DeviceArray arrangeDevices(const Grid &grid, llvm::ArrayRef<Axes> dims, DeviceArray ids = {});

/// The tiling of `sharding`, whatever its halos, offsets and kind of reduction.
HloSharding tilingOf(const Sharding &sharding, DeviceArray ids = {});

} // namespace shardlens
