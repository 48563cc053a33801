// Gives a size to everything that a function leaves open with `?`.
#pragma once

#include "core/ir/Prepare.h"

namespace shardlens::ir {

/// The size taken for a tensor dimension that nothing fixes, before it is rounded up to a multiple
/// of the number of devices.
constexpr int64_t kAssumedSize = 128;

/// Makes the grids and tensors of the function static, in place. A size comes from `choice`; or
/// from a dimension that must be equal; or from the op that makes the tensor; or it is assumed,
/// and listed in `assumptions`. Throws InputError if the sizes given contradict the program.
void makeSizesStatic(PreparedFunction &prepared, const FunctionChoice &choice);

} // namespace shardlens::ir
