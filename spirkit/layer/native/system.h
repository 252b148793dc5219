// Files, memory, threads and a child process. Only the files named here know the system.
#pragma once

#ifdef _WIN32
#include "windows_child.h"
#else
#include "linux_child.h"
#endif
