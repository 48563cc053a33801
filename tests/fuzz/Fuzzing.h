// What the fuzzers share. Each promises the same: any input gives an answer or an InputError.
#pragma once

#include "core/support/Error.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardlens::fuzzing {

/// Larger grids are valid, but too slow under the sanitizers to be worth a fuzzer's time.
constexpr int64_t kMostDevices = 512;

/// Any other exception escapes, and libFuzzer reports it as a crash.
inline void allowRefusal(llvm::function_ref<void()> action) {
  try {
    action();
  } catch (const InputError &) {
    return;
  }
}

} // namespace shardlens::fuzzing
