// What is at a path, and listing and making folders. MinGW's std::filesystem cannot serve: it finds
// nothing at a path longer than MAX_PATH, and knows no links.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "system/file.hpp"

namespace tenon::system {

// Follows links. Nothing if the path leads nowhere, or out of the user's reach.
std::optional<FileKind> kind_at(const std::string& path);

// Unlike kind_at(), this counts a link that leads nowhere.
bool has_entry(const std::string& path);

// Whether both paths lead to one file that exists, by whatever links.
bool is_same_file(const std::string& first, const std::string& second);

// Throws an Error that says why, unless `path` leads to a folder.
void require_folder(const std::string& path);

// Sorted. Empty if the folder cannot be listed.
std::vector<std::string> names_in(const std::string& folder);

// Makes the folder, and any that are missing on the way to it. Throws an Error if it cannot.
void make_folders(const std::string& path);

}  // namespace tenon::system
