// TensorFlow's shardings list devices, so a grid can be found only once all of them are known.
#pragma once

#include "core/program/Program.h"
#include "core/readers/tensorflow/Launch.h"

#include <map>

namespace shardlens::tensorflow {

/// SPMD needs every argument and result on all cores, and tiled at no more than its rank.
bool rulesOutSpmd(const StatedSharding &stated, int rank);

/// Gives the program its grids, of at least `devices` devices, and the values their annotations.
/// `axes` are the user's, and are taken if they have as many devices.
void placeOnGrid(Program &program, const std::map<ValueId, StatedSharding> &stated, int64_t devices,
                 const std::vector<GridAxis> &axes);

} // namespace shardlens::tensorflow
