// `shardlens opt`: mlir-opt, with our dialect and passes beside LLVM's, and our guards on input.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shardlens {

enum class OptOutcome : uint8_t { Done, PassFailed, BadInput };

/// Takes mlir-opt's arguments, and prints MLIR's diagnostics. Throws InputError for text that
/// MLIR must not see or crashes on, and CheckFailure if a pass crashes. Call it once in a process.
OptOutcome runOpt(const std::vector<std::string> &arguments);

} // namespace shardlens
