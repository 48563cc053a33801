// XLA's `OpSharding` message, as TensorFlow puts it in string attributes.
#pragma once

#include "core/sharding/HloSharding.h"

namespace shardlens::tensorflow {

/// Takes the serialised message, or HLO's text for it. Throws an InputError without a place.
HloSharding decodeOpSharding(std::string_view attribute);

} // namespace shardlens::tensorflow
