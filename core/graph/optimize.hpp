#pragma once

#include "core/graph/draft.hpp"

namespace tenon::core {

// Runs every pass. The nodes that are left are ready to launch once they have memory.
void optimize(Draft& draft);

}  // namespace tenon::core
