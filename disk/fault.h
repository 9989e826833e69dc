/* Fails one write. The tool chooses it, since only the file system knows whose blocks it holds. */
#pragma once

#include <stdbool.h>

#include "control.h"

bool fault_strikes(struct control *control, uint64_t offset, uint64_t length);
