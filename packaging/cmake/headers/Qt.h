// Precompiled for the window and its pictures.
#pragma once

#include "packaging/cmake/headers/Standard.h"

#include <QtWidgets>
