// Tells what a file is from its content.
#pragma once

#include "core/program/Program.h"

namespace shardlens {

/// Throws InputError, saying how to get text instead, for a binary form that we cannot read.
void refuseUnreadableForms(const std::string &name, std::string_view content);

/// Throws InputError if the text is in none of the formats.
Format detectFormat(const std::string &name, std::string_view text);

} // namespace shardlens
