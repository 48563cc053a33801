// The shape and element type of a tensor. A scalar is a tensor of rank 0.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shardlens {

using Shape = llvm::SmallVector<int64_t, 4>;
using ShapeRef = llvm::ArrayRef<int64_t>;

/// Throws InputError on overflow.
int64_t elementCount(ShapeRef shape);
/// `64x512`, or `scalar`
std::string toString(ShapeRef shape);

/// One of a fixed table of types. The default is `f32`.
class ElementType {
public:
  enum class Family : uint8_t { Float, Signed, Unsigned, Boolean, Complex, Token };

  /// Takes XLA's, MLIR's and NumPy's names in any letter case: `s32`, `i32` and `int32` are one.
  static std::optional<ElementType> fromName(std::string_view name);
  /// Holds no data: for tokens, semaphores and other handles.
  static ElementType token();

  /// `f32`, `bf16`, `i32`, `u8`, `i1`, `c64`, `f8e4m3fn`, `index`, `token`
  std::string_view name() const;
  /// Bits in memory: 8 for `i1`, 4 for `i4`, 0 for a token.
  int bits() const;
  Family family() const;
  int64_t bytesFor(int64_t elements) const;

  bool operator==(const ElementType &) const = default;

private:
  uint8_t index_ = 0;
};

struct TensorType {
  Shape shape;
  ElementType element;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t bytes() const { return element.bytesFor(elementCount(shape)); }
  bool operator==(const TensorType &) const = default;
};

/// Throws InputError for a negative size, or a rank or size past the limits.
void checkLimits(const TensorType &type);

/// `f32[64,512]`
std::string toString(const TensorType &type);

} // namespace shardlens
