#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/kept_check.hpp"
#include "server/rules.hpp"
#include "server/scene.hpp"

namespace stagescope {

// The traces that a page may look at, and their comparisons, which run in the background and follow
// the files. Thread-safe. It must live until the process ends.
class Workspace {
 public:
  struct Given {
    std::string reference;  // May be empty.
    std::string run;
    std::vector<std::string> noise;
    Options options;    // Of the comparison, and "expect".
    std::string check;  // The directory of the check that these two traces are of, or nothing.
  };

  // Throws Error.
  explicit Workspace(Given given);

  // A query may name other traces, from those beside the given ones. These throw Error.
  Json State(const Query& query);
  std::shared_ptr<const Scene> SceneFor(const Query& query);
  Rules& rules() { return rules_; }

 private:
  struct Study;
  struct Loaded;

  std::shared_ptr<Study> StudyFor(const Query& query);
  [[nodiscard]] Given InputsOf(const Study& study) const;
  void Load(Study& study);
  void Compare(Study& study, const Given& inputs, Loaded& loaded);

  const Given given_;
  const std::optional<KeptCheck> first_check_;
  Rules rules_;
  std::mutex mutex_;
  uint64_t version_ = 0;
  std::list<std::shared_ptr<Study>> studies_;  // The latest to be used comes first.
};

}  // namespace stagescope
