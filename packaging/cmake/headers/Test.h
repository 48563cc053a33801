// Precompiled for tests.
#pragma once

#include "packaging/cmake/headers/Standard.h"

#include <QtCore>
#include <QtTest>
