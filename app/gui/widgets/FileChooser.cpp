#include "app/gui/widgets/FileChooser.h"

#include <QFileDialog>
#include <QSettings>

namespace shardlens::ui {
namespace {

QFileDialog *makeDialog(QWidget *parent, const QString &title, const QString &filter,
                        const FileAction &action) {
  auto *dialog = new QFileDialog(parent, title, QSettings().value("folder").toString(), filter);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  QObject::connect(dialog, &QFileDialog::fileSelected, parent, [action](const QString &file) {
    QSettings().setValue("folder", QFileInfo(file).absolutePath());
    action(file);
  });
  return dialog;
}

} // namespace

void chooseFileToOpen(QWidget *parent, const QString &title, const QString &filter,
                      const FileAction &action) {
  QFileDialog *dialog = makeDialog(parent, title, filter, action);
  dialog->setFileMode(QFileDialog::ExistingFile);
  dialog->open();
}

void chooseFolder(QWidget *parent, const QString &title, const FileAction &action) {
  QFileDialog *dialog = makeDialog(parent, title, {}, action);
  dialog->setFileMode(QFileDialog::Directory);
  dialog->open();
}

void chooseFileToSave(QWidget *parent, const QString &title, const QString &suggested,
                      const QString &filter, const FileAction &action) {
  QFileDialog *dialog = makeDialog(parent, title, filter, action);
  dialog->setAcceptMode(QFileDialog::AcceptSave);
  dialog->setDefaultSuffix(QFileInfo(suggested).suffix());
  dialog->selectFile(suggested);
  dialog->open();
}

} // namespace shardlens::ui
