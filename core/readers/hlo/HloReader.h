// Reads XLA's HLO text, from any stage of compilation.
#pragma once

#include "core/readers/Reader.h"

namespace shardlens {

Program readHlo(const std::shared_ptr<const SourceFile> &source, const ReadOptions &options);

} // namespace shardlens
