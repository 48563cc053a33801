#include "core/support/TextTable.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/Unicode.h>

#include <algorithm>

namespace shardlens {
namespace {

size_t widthOf(const std::string &cell) {
  const int width = llvm::sys::unicode::columnWidthUTF8(cell);
  return width < 0 ? cell.size() : width;
}

/// Those of seven and eight bits, and those that reorder the text around them. UTF-8 sorts as its
/// code points do.
bool isControl(llvm::StringRef character) {
  const auto isWithin = [&](llvm::StringRef first, llvm::StringRef last) {
    return first <= character && character <= last;
  };
  if (character.size() == 1) {
    return !llvm::isPrint(character.front());
  }
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  return isWithin("\u0080", "\u009F") || isWithin("\u202A", "\u202E") ||
         isWithin("\u2066", "\u2069");
}

} // namespace

std::string printable(std::string_view text) {
  const std::string valid =
      llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
  std::string result;
  result.reserve(valid.size());
  for (llvm::StringRef rest = valid; !rest.empty();) {
    const llvm::StringRef character = rest.take_front(llvm::getNumBytesForUTF8(rest.front()));
    result += isControl(character) ? "?" : character;
    rest = rest.drop_front(character.size());
  }
  return result;
}

TextTable::TextTable(std::vector<Column> columns) : columns_(std::move(columns)) {
  std::vector<std::string> headings;
  headings.reserve(columns_.size());
  for (const Column &column : columns_) {
    headings.push_back(column.heading);
  }
  if (!std::ranges::all_of(headings, &std::string::empty)) {
    addRow(std::move(headings));
  }
}

void TextTable::addRow(std::vector<std::string> cells) {
  cells.resize(columns_.size());
  std::ranges::transform(cells, cells.begin(), printable);
  rows_.push_back(std::move(cells));
}

std::string TextTable::render() const {
  std::vector<size_t> widths(columns_.size());
  for (const auto &row : rows_) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], widthOf(row[column]));
    }
  }
  std::string text;
  for (const auto &row : rows_) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - widthOf(row[column]), ' ');
      line += "  ";
      line += columns_[column].align == Align::Left ? row[column] + padding : padding + row[column];
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

} // namespace shardlens
