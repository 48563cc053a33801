// Reads HLO and StableHLO in tests, and puts what was read into words that are easy to compare.
#pragma once

#include "core/readers/Reader.h"

namespace shardlens::testing {

Program readXla(std::string_view text, const ReadOptions &options = {});
/// A dump that JAX 0.10.2 wrote, such as `ring_attention/after.hlo`.
std::string jaxDump(std::string_view relative);
std::string xlaErrorOf(std::string_view text);

const Value &valueNamed(const Program &program, std::string_view name);
const Op &producerOf(const Program &program, std::string_view name);
/// The stated sharding in our notation, then `1?` if dimension 1 is open; or `none`.
std::string annotationOf(const Program &program, std::string_view name);

/// `all_reduce(x) 64 B x3`, for each collective in order, joined by `; `.
std::string collectivesOf(const Program &program);
/// The `what` of each entry, joined by `; `.
std::string notUnderstoodOf(const Program &program);
/// Each op counted once, as XLA's cost analysis counts them.
double flopsOf(const Program &program);

} // namespace shardlens::testing
