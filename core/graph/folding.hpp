#pragma once

#include "core/graph/draft.hpp"

namespace tenon::core {

// Has the nodes read frozen storages in place of constant temporaries. A constant is computed only
// if no living plan has the same one, so all the plans of a model share one set of weights.
void fold_constants(Draft& draft);

}  // namespace tenon::core
