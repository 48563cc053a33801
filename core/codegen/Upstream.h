// LLVM's own sharding passes, unmodified, run in a child process.
#pragma once

#include "core/codegen/Lowering.h"

namespace shardlens {

struct UpstreamOptions {
  /// Otherwise functions with a body that the program's own does not call are left out.
  bool everyFunction = false;
  /// `OpenMPI` or `MPICH`, for a module that does not say which it is for.
  std::string mpiImplementation = "OpenMPI";
  Progress progress;
};

/// Runs the passes up to `last`, or at most the MPI stage, on the module that `program` was read
/// from, as the file has it, and returns the module that results. A per-device program skips
/// propagation and partitioning. Throws InputError for a format other than the shard dialect, and
/// CheckFailure, naming the pass, if one crashes, hangs, reports an error, or leaves a collective
/// unconverted.
std::string runUpstreamPasses(const Program &program, Stage last,
                              const UpstreamOptions &options = {});

struct UpstreamPartition {
  /// The output of `sharding-propagation`, read back: a global program with LLVM's annotations.
  Program propagated;
  /// The output of `shard-partition`, read back. Arguments and results have their global types,
  /// and the shardings that the propagated module promises. Other values have local types and no
  /// sharding. Ops have rules, and their provenance points into the user's file.
  Program perDevice;
};

/// Partitions a global program as LLVM does. Pass `perDevice` to `verify` to see if it is right.
UpstreamPartition partitionWithUpstream(const Program &global, const Progress &progress = {});

} // namespace shardlens
