#include "core/sharding/AxisAlgebra.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardlens {
namespace {

/// The `preSize` of whatever follows this part of its axis.
int32_t endOf(AxisRef axis) {
  return axis.preSize * axis.size;
}

/// What lies before and after `taken` in `axis`, which conflicts with it. Either may have size 1.
std::pair<AxisRef, AxisRef> partsAround(AxisRef axis, AxisRef taken) {
  AxisRef before{.axis = axis.axis, .preSize = axis.preSize, .size = 1};
  AxisRef after = before;
  if (taken.preSize % axis.preSize == 0) {
    before.size = std::gcd(axis.size, taken.preSize / axis.preSize);
  }
  const int32_t start = std::lcm(endOf(taken), endOf(before));
  if (endOf(axis) % start == 0) {
    after = {.axis = axis.axis, .preSize = start, .size = endOf(axis) / start};
  }
  return {before, after};
}

} // namespace

int64_t sizeOf(AxesRef axes) {
  int64_t size = 1;
  for (const AxisRef axis : axes) {
    size *= axis.size;
  }
  return size;
}

bool conflicts(AxisRef a, AxisRef b) {
  if (a.axis != b.axis || a.size == 1 || b.size == 1) {
    return false;
  }
  return b.preSize % endOf(a) != 0 && a.preSize % endOf(b) != 0;
}

bool conflicts(AxesRef a, AxesRef b) {
  for (const AxisRef one : a) {
    for (const AxisRef other : b) {
      if (conflicts(one, other)) {
        return true;
      }
    }
  }
  return false;
}

void appendAxis(Axes &axes, AxisRef axis) {
  if (axis.size == 1) {
    return;
  }
  if (!axes.empty() && axes.back().axis == axis.axis && endOf(axes.back()) == axis.preSize) {
    axes.back().size *= axis.size;
  } else {
    axes.push_back(axis);
  }
}

void appendAxes(Axes &axes, AxesRef more) {
  for (const AxisRef axis : more) {
    appendAxis(axes, axis);
  }
}

Axes canonical(AxesRef axes) {
  Axes result;
  appendAxes(result, axes);
  return result;
}

Axes canonicalSet(AxesRef axes) {
  Axes sorted(axes);
  llvm::sort(sorted);
  return canonical(sorted);
}

AxisRef majorPart(AxisRef axis, int64_t size) {
  axis.size = static_cast<int32_t>(size);
  return axis;
}

AxisRef minorPart(AxisRef axis, int64_t size) {
  axis.preSize *= static_cast<int32_t>(size);
  axis.size /= static_cast<int32_t>(size);
  return axis;
}

Axes commonPrefix(AxesRef a, AxesRef b) {
  Axes prefix;
  for (const auto [one, other] : llvm::zip(a, b)) {
    if (one.axis == other.axis && one.preSize == other.preSize) {
      appendAxis(prefix, majorPart(one, std::gcd(one.size, other.size)));
    }
    if (one != other) {
      break;
    }
  }
  return prefix;
}

bool startsWith(AxesRef axes, AxesRef prefix) {
  if (prefix.empty()) {
    return true;
  }
  const size_t last = prefix.size() - 1;
  if (axes.size() <= last || axes.take_front(last) != prefix.drop_back()) {
    return false;
  }
  const AxisRef whole = axes[last];
  const AxisRef part = prefix[last];
  return whole.axis == part.axis && whole.preSize == part.preSize && whole.size % part.size == 0;
}

Axes dropPrefix(AxesRef axes, int64_t size) {
  Axes rest;
  for (const AxisRef axis : axes) {
    const int64_t dropped = std::min<int64_t>(size, axis.size);
    appendAxis(rest, minorPart(axis, dropped));
    size /= dropped;
  }
  return rest;
}

Axes prefixAvoiding(AxesRef axes, AxesRef taken) {
  Axes prefix;
  for (const AxisRef axis : axes) {
    AxisRef usable = axis;
    for (const AxisRef other : taken) {
      if (conflicts(usable, other)) {
        usable = partsAround(usable, other).first;
      }
    }
    appendAxis(prefix, usable);
    if (usable != axis) {
      break;
    }
  }
  return prefix;
}

Axes without(AxesRef axes, AxesRef taken) {
  Axes rest = canonical(axes);
  for (const AxisRef other : taken) {
    Axes next;
    for (const AxisRef axis : rest) {
      if (conflicts(axis, other)) {
        const auto [before, after] = partsAround(axis, other);
        appendAxis(next, before);
        appendAxis(next, after);
      } else {
        appendAxis(next, axis);
      }
    }
    rest = std::move(next);
  }
  return rest;
}

Axes within(AxesRef axes, AxesRef taken) {
  return without(axes, without(axes, taken));
}

} // namespace shardlens
