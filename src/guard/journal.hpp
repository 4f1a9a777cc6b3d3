#pragma once

// What `check` and the library that it preloads agree on. The journal is a directory, with a
// directory in it for each path that a run has changed.
namespace stagescope {

inline constexpr const char* kJournalVariable = "STAGESCOPE_JOURNAL_";
// A journal that has this file only lists the paths.
inline constexpr const char* kJournalOnlyLists = ".only-lists";
inline constexpr const char* kJournalPath = "path";    // A link to the path.
inline constexpr const char* kJournalCopy = "was";     // What was there; absent if nothing was.
inline constexpr const char* kJournalInode = "inode";  // A link whose text is that file's number.

}  // namespace stagescope
