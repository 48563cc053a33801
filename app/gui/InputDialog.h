// Asks what a file leaves open: which function, the sizes of its grid, and dynamic shapes.
#pragma once

#include "app/gui/session/Session.h"

#include <QWidget>

namespace shardlens::ui {

/// Opens `workspace` in `session` with the answers, unless the user cancels.
void askForInputOptions(QWidget *parent, Session &session, const Workspace &workspace);

} // namespace shardlens::ui
