// The `HloModule` line: the numbers of devices, the meshes, and which arguments are donated.
#pragma once

#include "core/readers/hlo/Lexer.h"
#include "core/readers/xla/Module.h"

namespace shardlens::hlo {

/// Reads the header, if one stands next. Returns whether it states the layout of an entry.
bool parseHeader(Lexer &lexer, xla::Module &module);

} // namespace shardlens::hlo
