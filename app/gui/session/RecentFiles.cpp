#include "app/gui/session/RecentFiles.h"

#include <QFileInfo>
#include <QSettings>

namespace shardlens::ui {

QStringList recentFiles() {
  QStringList files = QSettings().value("recentFiles").toStringList();
  files.removeIf([](const QString &file) { return !QFileInfo::exists(file); });
  return files;
}

void noteRecentFile(const QString &path) {
  constexpr int kKept = 10;
  QStringList files = recentFiles();
  files.prepend(QFileInfo(path).absoluteFilePath());
  files.removeDuplicates();
  QSettings().setValue("recentFiles", files.mid(0, kKept));
}

} // namespace shardlens::ui
