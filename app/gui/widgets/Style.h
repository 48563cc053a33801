// Gives Qt's own widgets the look of the pictures.
#pragma once

#include <QIcon>

#include <cstdint>

namespace shardlens::ui {

/// Sets the theme, and the application's style, palette and font.
void applyTheme(bool dark);

enum class Glyph : uint8_t { Back, Forward, Undo, Redo, Close, Play, Pause, Swap };

/// Drawn on demand, so it is sharp at any scale and follows the theme.
QIcon iconOf(Glyph glyph);
/// From an SVG path on a 16 by 16 square.
QIcon iconOf(const char *path);

} // namespace shardlens::ui
