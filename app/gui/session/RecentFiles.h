// The files that were opened last, kept in the user's settings.
#pragma once

#include <QStringList>

namespace shardlens::ui {

/// Newest first, without those that are gone.
QStringList recentFiles();
void noteRecentFile(const QString &path);

} // namespace shardlens::ui
