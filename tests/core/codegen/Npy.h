// Just enough of NumPy's format to feed generated programs and read their results.
#pragma once

#include <cstring>
#include <string>
#include <vector>

namespace shardlens::testing {

/// `fields` is the header's dictionary without its braces.
template <typename Element>
std::string npyFile(const std::string &fields, const std::vector<Element> &elements) {
  const std::string header = "{" + fields + "}\n";
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(reinterpret_cast<const char *>(elements.data()),
                     elements.size() * sizeof(Element));
}

template <typename Element> std::vector<Element> npyElements(const std::string &file) {
  const size_t start = file.find('\n', file.find('}')) + 1;
  std::vector<Element> elements((file.size() - start) / sizeof(Element));
  std::memcpy(elements.data(), file.data() + start, file.size() - start);
  return elements;
}

} // namespace shardlens::testing
