// Arithmetic on sizes, which never overflows silently.
#pragma once

#include "core/support/Error.h"

#include <cstdint>

namespace shardlens {

inline int64_t checkedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    throw InputError("a size does not fit in 64 bits");
  }
  return product;
}

inline int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    throw InputError("a size does not fit in 64 bits");
  }
  return sum;
}

/// For a non-negative numerator and a positive denominator.
constexpr int64_t ceilDivide(int64_t numerator, int64_t denominator) {
  return (numerator / denominator) + (numerator % denominator == 0 ? 0 : 1);
}

} // namespace shardlens
