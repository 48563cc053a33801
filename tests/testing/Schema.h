// Checks stored formats against their JSON Schemas.
#pragma once

#include <string>
#include <string_view>

namespace shardlens::testing {

/// What is wrong with `json` by resources/schemas/<format>.schema.json; empty if nothing is.
std::string schemaErrors(std::string_view format, std::string_view json);

} // namespace shardlens::testing
