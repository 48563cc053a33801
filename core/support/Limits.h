// Input past these limits is refused at once. They are listed for users in docs/inputs.md.
#pragma once

#include <cstdint>

namespace shardlens::limits {

/// Bytes of one input file, after gzip.
constexpr int64_t kFileBytes = int64_t{1} << 30;
/// Depth of brackets, regions and calls.
constexpr int kNesting = 200;
constexpr int64_t kDevices = int64_t{1} << 20;
/// Ops of one program, with its calls inlined.
constexpr int64_t kOps = 5'000'000;
constexpr int kRank = 32;
/// Bytes of one tensor, which leaves room to add and double sizes without overflow.
constexpr int64_t kTensorBytes = int64_t{1} << 56;

} // namespace shardlens::limits
