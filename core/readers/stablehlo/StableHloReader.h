// Reads StableHLO and MHLO, pretty or generic, with Shardy's or GSPMD's shardings.
#pragma once

#include "core/readers/Reader.h"

namespace shardlens {

Program readStableHlo(const std::shared_ptr<const SourceFile> &source, const ReadOptions &options);

} // namespace shardlens
