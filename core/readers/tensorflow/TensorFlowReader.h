// Reads a TPU computation from TensorFlow's MLIR, with the shardings of its arguments and results.
#pragma once

#include "core/readers/Reader.h"

namespace shardlens {

/// The computation is the function that `tf_device.cluster_func` launches, or else the entry point.
Program readTensorFlow(const std::shared_ptr<const SourceFile> &source, const ReadOptions &options);

} // namespace shardlens
