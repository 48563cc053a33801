// Runs MLIR passes in a child process, so that a crash or a hang becomes a message.
#pragma once

#include "core/support/Progress.h"

#include <llvm/ADT/ArrayRef.h>

#include <chrono>
#include <string>
#include <vector>

namespace shardlens::ir {

/// A program that takes mlir-opt's options, and its leading arguments.
using OptCommand = std::vector<std::string>;

/// LLVM's own `mlir-opt`.
OptCommand upstreamOpt();

/// A pass crashed, hung, or reported an error, whatever its exit status.
class PassFailure : public CheckFailure {
public:
  using CheckFailure::CheckFailure;
};

struct PassOptions {
  /// Gives every op of the output a `loc(...)`.
  bool printLocations = false;
  /// A hang is declared after this long, plus an allowance for the size of the input.
  std::chrono::seconds patience{60};
  Progress progress;
};

/// Runs `passes` on the module `text`, and returns the module that results. Each is an element of
/// a `builtin.module(...)` pipeline, such as `canonicalize` or `func.func(shard-partition)`.
/// They share one process. If it fails they are run again one by one, and the PassFailure names
/// the one at fault and quotes its diagnostics.
std::string runPasses(const OptCommand &opt, std::string_view text,
                      llvm::ArrayRef<std::string> passes, const PassOptions &options = {});

} // namespace shardlens::ir
