// Routed flows that start together and share links max-min fairly.
#pragma once

#include "simulator/machine/Topology.h"

namespace shardlens {

/// How many times flows may cross links in one simulation, which bounds its time and memory.
constexpr int64_t kMostCrossings = 20'000'000;

/// Throws InputError past that limit.
void checkCrossings(double crossings);

class Flows {
public:
  /// `work` is the flow's bytes over the efficiency with which the links carry them.
  void add(llvm::ArrayRef<LinkId> links, double work);
  void clear();

  size_t size() const { return work_.size(); }
  llvm::ArrayRef<LinkId> linksOf(size_t flow) const {
    return llvm::ArrayRef(links_).slice(starts_[flow], starts_[flow + 1] - starts_[flow]);
  }

  /// When the last flow ends. `bandwidths` has one entry per link. If rates change too often to
  /// follow, the rest takes as long as its busiest link.
  double finishTime(llvm::ArrayRef<double> bandwidths) const;

private:
  double busiestLink(llvm::ArrayRef<size_t> flows, llvm::ArrayRef<double> work,
                     llvm::ArrayRef<double> bandwidths) const;

  std::vector<LinkId> links_;
  std::vector<size_t> starts_{0};
  std::vector<double> work_;
};

} // namespace shardlens
