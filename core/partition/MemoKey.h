// Keys for remembering decisions. Real programs repeat a few hundred situations many times over.
#pragma once

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/SmallVector.h>

#include <cstdint>
#include <unordered_map>

namespace shardlens {

class MemoKey {
public:
  void add(int64_t number) { words_.push_back(number); }
  /// The object must outlive the memo, or its address could come to mean another.
  void addAddress(const void *object) { add(reinterpret_cast<intptr_t>(object)); }

  bool operator==(const MemoKey &) const = default;

  struct Hash {
    size_t operator()(const MemoKey &key) const { return llvm::hash_combine_range(key.words_); }
  };

private:
  llvm::SmallVector<int64_t, 16> words_;
};

/// References to its entries stay valid as it grows.
template <typename Decision> using Memo = std::unordered_map<MemoKey, Decision, MemoKey::Hash>;

} // namespace shardlens
