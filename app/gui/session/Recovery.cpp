#include "app/gui/session/Recovery.h"

#include <QDir>
#include <QStandardPaths>
#include <QUuid>

namespace shardlens::ui {
namespace {

QDir recoveryFolder() {
  return QStandardPaths::writableLocation(QStandardPaths::AppDataLocation) + "/unsaved";
}

std::unique_ptr<QLockFile> lockOf(const QString &file) {
  auto lock = std::make_unique<QLockFile>(file + ".lock");
  // Only the death of its owner frees a lock, however old it is.
  lock->setStaleLockTime(0);
  return lock;
}

} // namespace

void RecoveryFile::keep(const Workspace &workspace) {
  if (file_.isEmpty()) {
    recoveryFolder().mkpath(".");
    file_ = recoveryFolder().filePath(QUuid::createUuid().toString(QUuid::Id128) + ".json");
    lock_ = lockOf(file_);
    lock_->tryLock();
  }
  upToDate_ = false;
  writeWorkspace(file_.toStdString(), workspace);
  upToDate_ = true;
}

void RecoveryFile::discard() {
  if (!file_.isEmpty()) {
    QFile::remove(file_);
  }
  release();
}

void RecoveryFile::release() {
  file_.clear();
  lock_.reset();
  upToDate_ = false;
}

std::vector<RecoveredWork> findRecoveredWork() {
  std::vector<RecoveredWork> found;
  for (const QFileInfo &info :
       recoveryFolder().entryInfoList({"*.json"}, QDir::Files, QDir::Time)) {
    if (!lockOf(info.filePath())->tryLock()) {
      continue;
    }
    try {
      found.push_back(
          {info.filePath(), info.lastModified(), readWorkspace(info.filePath().toStdString())});
    } catch (const InputError &error) {
      qWarning("%s", error.what());
    }
  }
  return found;
}

} // namespace shardlens::ui
