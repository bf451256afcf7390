// The English names of Whisper's languages, which fine-tuned models' folders use in place of codes.
#pragma once

#include <string_view>

namespace tenon::core::generation {

// "de" for "german" or "German". Anything that is no such name comes back as it is.
std::string_view whisper_language_code(std::string_view language);

}  // namespace tenon::core::generation
