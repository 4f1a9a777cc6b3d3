#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/scene.hpp"

namespace stagescope {

// The traces that a page may look at, and their comparisons, which run in the background.
// Thread-safe. It must live until the process ends.
class Workspace {
 public:
  struct Given {
    std::string reference;  // May be empty.
    std::string run;
    std::vector<std::string> noise;
    std::string map;  // The settings file, which need not exist.
    DiffOptions options;
  };

  // Throws Error.
  explicit Workspace(Given given);

  // A query may name other traces, from those beside the given ones. These throw Error.
  Json State(const Query& query);
  std::shared_ptr<const Scene> SceneFor(const Query& query);
  // Applies a mapping's text from now on, and with `saves` writes it to the settings file.
  void SetSettings(const std::string& text, bool saves);

 private:
  struct Study;

  std::shared_ptr<Study> StudyFor(const Query& query);
  void Load(Study& study, const DiffOptions& options);

  Given given_;
  std::mutex mutex_;
  std::string settings_;
  std::string saved_settings_;
  uint64_t settings_version_ = 0;
  uint64_t version_ = 0;
  std::list<std::shared_ptr<Study>> studies_;  // The latest to be used comes first.
};

}  // namespace stagescope
