// Parses a Mosaic kernel with LLVM's dialects alone.
#pragma once

#include "core/ir/Parse.h"

namespace shardlens::mosaic {

/// Takes the custom, generic and serialised (`stable_mosaic`) forms, and does not verify. Ops of
/// `tpu` have their operands and results, less core ids, but may lack their attributes. Semaphores
/// become `i32`, and memrefs lose their tiled layouts.
ir::ParsedModule parseKernel(mlir::MLIRContext &context, const std::string &fileName,
                             std::string_view text, int module = 0);

} // namespace shardlens::mosaic
