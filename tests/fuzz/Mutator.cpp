// Changes text by whole words and lines. Changing bytes, as libFuzzer does by itself, nearly always
// gives a syntax error, and so seldom reaches the code behind a parser.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <array>
#include <random>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace {

using llvm::StringRef;

constexpr auto kSmallNumbers =
    std::to_array<StringRef>({"0", "1", "2", "3", "4", "5", "7", "8", "16", "-1", ""});
constexpr auto kLargeNumbers =
    std::to_array<StringRef>({"65536", "2147483647", "4294967296", "1099511627776",
                              "4611686018427387904", "9223372036854775807"});

/// The longest runs of characters that `belongs` accepts.
std::vector<StringRef> runsOf(StringRef text, llvm::function_ref<bool(char)> belongs) {
  std::vector<StringRef> runs;
  while (!(text = text.drop_until(belongs)).empty()) {
    runs.push_back(text.take_while(belongs));
    text = text.drop_front(runs.back().size());
  }
  return runs;
}

/// Brackets with what they hold.
std::vector<StringRef> groupsOf(StringRef text) {
  std::vector<StringRef> groups;
  std::vector<size_t> open;
  for (const auto [at, letter] : llvm::enumerate(text)) {
    if (StringRef("([{<").contains(letter)) {
      open.push_back(at);
    } else if (StringRef(")]}>").contains(letter) && !open.empty()) {
      groups.push_back(text.slice(open.back(), at + 1));
      open.pop_back();
    }
  }
  return groups;
}

class Mutation {
public:
  Mutation(StringRef text, unsigned seed) : text_(text), random_(seed) {}

  /// Nothing, to leave this one to libFuzzer.
  std::optional<std::string> apply() {
    const auto isInWord = [](char letter) {
      return llvm::isAlnum(letter) || StringRef("_.-%@").contains(letter);
    };
    const auto isInEntry = [](char letter) { return !StringRef(",()[]{}\n").contains(letter); };
    switch (random_() % 10) {
    case 0:
    case 1:
    case 2:
      return replace(pick(runsOf(text_, llvm::isDigit)), pick(kSmallNumbers));
    case 3:
      return replace(pick(runsOf(text_, llvm::isDigit)), pick(kLargeNumbers));
    case 4:
      return exchange(runsOf(text_, isInWord));
    case 5:
      return exchange(groupsOf(text_));
    case 6:
      return repeatOrDrop(pick(runsOf(text_, isInEntry)), ',');
    case 7:
      return repeatOrDrop(pick(runsOf(text_, [](char letter) { return letter != '\n'; })), '\n');
    default:
      return std::nullopt;
    }
  }

private:
  StringRef pick(llvm::ArrayRef<StringRef> parts) {
    return parts.empty() ? text_.take_front(0) : parts[random_() % parts.size()];
  }

  /// Half of the time everywhere, which keeps the types of a program in agreement.
  std::string replace(StringRef part, StringRef with) {
    if (part.size() > 1 && random_() % 2 == 0) {
      return llvm::join(llvm::split(text_, part), with);
    }
    const size_t at = part.data() - text_.data();
    return (text_.take_front(at) + with + text_.drop_front(at + part.size())).str();
  }

  /// Replaces one part by another that starts alike: a value by a value, a list by a list.
  std::string exchange(std::vector<StringRef> parts) {
    const StringRef part = pick(parts);
    llvm::erase_if(parts, [&](StringRef other) {
      return other[0] != part[0] && !(llvm::isAlpha(other[0]) && llvm::isAlpha(part[0]));
    });
    return replace(part, pick(parts));
  }

  std::string repeatOrDrop(StringRef part, char separator) {
    if (random_() % 2 == 0) {
      return replace(part, part.str() + separator + part.str());
    }
    const size_t at = part.data() - text_.data();
    const bool follows = at > 0 && text_[at - 1] == separator;
    return replace(follows ? text_.substr(at - 1, part.size() + 1) : part, "");
  }

  StringRef text_;
  std::minstd_rand random_;
};

} // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                                          unsigned seed) {
  const std::optional<std::string> text =
      Mutation(llvm::toStringRef(llvm::ArrayRef(data, size)), seed).apply();
  if (!text || text->size() > maxSize) {
    return LLVMFuzzerMutate(data, size, maxSize);
  }
  llvm::copy(*text, data);
  return text->size();
}
