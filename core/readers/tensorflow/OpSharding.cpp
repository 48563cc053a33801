#include "core/readers/tensorflow/OpSharding.h"

#include "core/support/Error.h"
#include "core/support/Limits.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <protozero/pbf_reader.hpp>

#include <array>

namespace shardlens::tensorflow {
namespace {

using Kind = HloSharding::Kind;

/// The field numbers of `OpSharding` in xla_data.proto.
enum class Field : uint8_t {
  Other = 0,
  Type = 1,
  TileDimensions = 3,
  TileDevices = 4,
  TupleShardings = 5,
  ReplicateOnLastTileDim = 6,
  LastTileDims = 8,
  IotaDims = 9,
  IotaPermutation = 10,
};

/// By their numbers in `OpSharding.Type`.
constexpr auto kKinds = std::to_array({Kind::Replicated, Kind::Maximal, Kind::Tuple, Kind::Tiled,
                                       Kind::Manual, Kind::Unknown, Kind::Unreduced});

InputError notASharding() {
  return InputError("it is not a serialised OpSharding");
}

Kind kindOf(int64_t number) {
  if (number < 0 || number >= std::ssize(kKinds)) {
    throw notASharding();
  }
  return kKinds[number];
}

/// A repeated field may be packed, or come one number at a time.
Shape takeNumbers(protozero::pbf_reader &message) {
  if (message.wire_type() == protozero::pbf_wire_type::varint) {
    return {message.get_int64()};
  }
  if (message.wire_type() != protozero::pbf_wire_type::length_delimited) {
    throw notASharding();
  }
  Shape numbers;
  for (const int64_t number : message.get_packed_int64()) {
    numbers.push_back(number);
  }
  return numbers;
}

void finish(HloSharding &sharding) {
  if (sharding.kind == Kind::Maximal) {
    if (sharding.tiles.devices.size() != 1) {
      throw notASharding();
    }
    validate(DeviceArray{.dims = {1}, .devices = sharding.tiles.devices});
    sharding.device = sharding.tiles.devices.front();
  }
  if (sharding.kind != Kind::Tiled) {
    sharding.tiles = {};
    return;
  }
  validate(sharding.tiles);
  if (sharding.lastTileDims.size() > sharding.tiles.dims.size()) {
    throw notASharding();
  }
}

HloSharding decodeMessage(protozero::pbf_reader message, int depth) {
  HloSharding sharding;
  while (message.next()) {
    switch (message.tag() <= UINT8_MAX ? static_cast<Field>(message.tag()) : Field::Other) {
    case Field::Type:
      llvm::for_each(takeNumbers(message), [&](int64_t number) { sharding.kind = kindOf(number); });
      break;
    case Field::TileDimensions:
      sharding.tiles.dims.append(takeNumbers(message));
      break;
    case Field::TileDevices:
      llvm::append_range(sharding.tiles.devices, takeNumbers(message));
      break;
    case Field::TupleShardings: {
      if (depth == limits::kNesting ||
          message.wire_type() != protozero::pbf_wire_type::length_delimited) {
        throw notASharding();
      }
      sharding.elements.push_back(decodeMessage(message.get_message(), depth + 1));
      break;
    }
    case Field::ReplicateOnLastTileDim:
      if (takeNumbers(message) == Shape{1}) {
        sharding.lastTileDims = {Kind::Replicated};
      }
      break;
    case Field::LastTileDims:
      llvm::append_range(sharding.lastTileDims, llvm::map_to_vector(takeNumbers(message), kindOf));
      break;
    case Field::IotaDims:
      sharding.tiles.iotaDims.append(takeNumbers(message));
      break;
    case Field::IotaPermutation:
      sharding.tiles.iotaPermutation.append(takeNumbers(message));
      break;
    default:
      message.skip();
    }
  }
  finish(sharding);
  return sharding;
}

} // namespace

HloSharding decodeOpSharding(std::string_view attribute) {
  if (attribute.starts_with('{')) {
    return parseHloSharding(attribute);
  }
  try {
    return decodeMessage({attribute.data(), attribute.size()}, 0);
  } catch (const protozero::exception &) {
    throw notASharding();
  }
}

} // namespace shardlens::tensorflow
