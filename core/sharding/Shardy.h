// The text of Shardy's attributes. Each may keep its `#sdy.mesh` or `#sdy.sharding` prefix.
// Errors are InputErrors without a place, which the reader of the file adds.
#pragma once

#include "core/sharding/Sharding.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardlens {

struct ShardyMesh {
  /// Of rank 0 for an empty or maximal mesh. A reader puts the program's grid in its place.
  GridPtr grid;
  /// Set for a maximal mesh, `<[], device_ids=[3]>`.
  std::optional<int64_t> device;
};

/// `<["x"=2, "y"=4]>` or `<["x"=2, "y"=2], device_ids=[0, 2, 1, 3]>`
ShardyMesh parseShardyMesh(std::string_view text, std::string name = {});

/// Gives the mesh with this symbol name (without `@`), or nothing.
using MeshLookup = llvm::function_ref<std::optional<ShardyMesh>(std::string_view name)>;

/// `<@mesh, [{"x", ?}p1, {"y":(2)2}], replicated={"z"}, unreduced={"w"}>`, or with an inline
/// `mesh<...>`. The result is canonical and its axes are checked; its rank is as written.
Annotation parseShardySharding(std::string_view text, MeshLookup findMesh);

/// `#sdy.sharding_per_value<[<...>, <...>]>`, or only the list in square brackets.
std::vector<Annotation> parseShardyShardings(std::string_view text, MeshLookup findMesh);

/// `{"x", "y":(1)2}`, as in `manual_axes` and Shardy's collectives. The order is kept.
Axes parseShardyAxes(std::string_view text, const Grid &grid);

} // namespace shardlens
