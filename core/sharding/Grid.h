// The devices of a program, arranged along named axes.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardlens {

/// A grid axis, or a part of one. An axis of size n is viewed as `preSize` x `size` x the rest,
/// major to minor, and this is the middle part: `x:(2)4` has `preSize` 2 and `size` 4.
struct AxisRef {
  int32_t axis = 0;
  int32_t preSize = 1;
  int32_t size = 1;

  auto operator<=>(const AxisRef &) const = default;
};

/// Major to minor, wherever order matters.
using Axes = llvm::SmallVector<AxisRef, 2>;
using AxesRef = llvm::ArrayRef<AxisRef>;

/// Where the elements go when a dimension does not divide: 10 over 4 devices gives...
enum class UnevenRule : uint8_t {
  PadToCeiling,  ///< 3, 3, 3, 1, as in XLA.
  RemainderLast, ///< 2, 2, 3, 3, as in MLIR.
};

struct GridAxis {
  std::string name;
  int64_t size = 1;

  bool operator==(const GridAxis &) const = default;
};

/// A *position* numbers the grid row-major. A *device* is the id found at a position; the two
/// are equal unless the grid has a device order.
class Grid {
public:
  /// Throws InputError for an empty axis, a repeated name, too many devices, or an order that is
  /// not a permutation of the devices. An order that changes nothing is dropped.
  explicit Grid(std::vector<GridAxis> axes, UnevenRule unevenRule = UnevenRule::PadToCeiling,
                std::vector<int64_t> deviceOrder = {}, std::string name = {});

  /// Names axes x, y, z, w, then a4, a5, ..., for formats that only number them.
  static std::vector<GridAxis> withDefaultNames(llvm::ArrayRef<int64_t> sizes);

  /// The symbol that the input gave this grid, if any. It takes no part in comparison.
  const std::string &name() const { return name_; }
  const std::vector<GridAxis> &axes() const { return axes_; }
  int rank() const { return static_cast<int>(axes_.size()); }
  int64_t deviceCount() const { return deviceCount_; }
  UnevenRule unevenRule() const { return unevenRule_; }
  /// The device at each position; empty for row-major order.
  const std::vector<int64_t> &deviceOrder() const { return deviceOrder_; }

  std::optional<int> findAxis(std::string_view name) const;
  AxisRef wholeAxis(int axis) const;
  /// Every axis of more than one device, in order.
  Axes allAxes() const;

  int64_t deviceAt(int64_t position) const;
  int64_t positionOf(int64_t device) const;
  /// The distance in positions between neighbours along `axis`.
  int64_t stride(AxisRef axis) const;
  /// The index of `device` along `axes`, taken together as one number.
  int64_t indexAlong(AxesRef axes, int64_t device) const;
  /// The device that has `index` along `axes`, and is like `device` along all others.
  int64_t deviceWithIndex(AxesRef axes, int64_t index, int64_t device) const;

  /// The sets of devices that differ only along `axes`, each ordered by its index along them.
  std::vector<std::vector<int64_t>> groups(AxesRef axes) const;

  bool operator==(const Grid &other) const;

private:
  std::vector<GridAxis> axes_;
  UnevenRule unevenRule_;
  std::vector<int64_t> deviceOrder_;
  std::string name_;
  std::vector<int64_t> positions_;
  std::vector<int64_t> strides_;
  int64_t deviceCount_ = 1;
};

using GridPtr = std::shared_ptr<const Grid>;

/// `x=2,y=4`. Here and in a list of axes, a name is quoted if it would not read back without.
std::string toString(const Grid &grid);
/// `x`, or `x:(2)4`
std::string toString(const Grid &grid, AxisRef axis);
/// `x,y`
std::string toString(const Grid &grid, AxesRef axes);

} // namespace shardlens
