// The header of NumPy's .npy files, versions 1 to 3. It needs no MPI, so Shardlens links it too.
#pragma once

#include "Abi.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTNEXTLINE(modernize-use-using)
typedef struct {
  /// Its data points into the file.
  ShardlensTensor array;
  bool columnMajor;
  bool bigEndian;
} ShardlensNpy;

/// Returns what is wrong with the file, in words that follow its name, or null.
const char *shardlensParseNpy(const char *file, int64_t size, ShardlensNpy *npy);

/// NumPy's letter for the family of an element type.
char shardlensNpyLetter(int64_t type);

#ifdef __cplusplus
}
#endif
