// Aligned columns for the terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardlens {

/// `text` with control characters replaced, so that users' names cannot drive the terminal.
std::string printable(std::string_view text);

class TextTable {
public:
  enum class Align : uint8_t { Left, Right };
  struct Column {
    std::string heading;
    Align align = Align::Left;
  };

  explicit TextTable(std::vector<Column> columns);

  /// Missing cells at the end of a row are blank.
  void addRow(std::vector<std::string> cells);

  /// One line per row, each indented by two spaces. Headings are left out if all are empty.
  std::string render() const;

private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

} // namespace shardlens
