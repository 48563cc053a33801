// Reading and writing users' files, and finding the product's own.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace shardlens {

/// The content of a file, or of standard input for `-`: unzipped, and without a byte-order mark.
std::string readInput(const std::filesystem::path &path);

/// Writes to standard output for `-`. A file is replaced whole or not at all.
void writeOutput(const std::filesystem::path &path, std::string_view content);

/// The folder that holds `bin`, `lib` and `share`, in the build tree and once installed.
std::filesystem::path installPrefix();

/// A preset, example or schema, named by its path below `resources`.
std::filesystem::path resourcePath(const std::filesystem::path &relative);

} // namespace shardlens
