#pragma once

#include <stagescope/stagescope.h>

#include <memory>
#include <set>

#include "record/wrapped/fields.hpp"
#include "record/wrapped/mirrors.hpp"
#include "record/wrapped/statement_logger.hpp"

namespace stagescope::wrapped {

// One call of a wrapped routine, or the run of the main program. The threads of its team may use
// the members that say so.
class Frame {
 public:
  // `slots` is null while calls are only timed. `logger` is null unless statements are wanted.
  Frame(const Routine& routine, const int64_t* slots, Frame* caller,
        std::span<const int64_t> iteration, StatementLogger* logger);
  // Captures its last stretch, unless it has failed.
  void End(bool has_failed, StatementLogger* logger);

  // Makes what it has done since the last cut a call of its own: a section, or with `is_section`
  // false, the code before that routine.
  void Cut(const Routine& at, bool is_section, StatementLogger* logger);
  // By any thread: a helper names globals.
  void Use(const Routine& helper, const int64_t* slots);
  // By any thread: code that is not tracked is given this address. `size` is 0 if it is not known.
  // False if it is not known how far that may write.
  bool Lend(Address address, size_t size);
  // By any thread: it is about to set the pointer there.
  void BeforePointing(Address pointer);
  // By any thread: it is about to start work on a CUDA device.
  void BeforeDeviceWork();
  // By any thread: something cannot be captured, which stands in the way of a pass.
  static void Lose(const Routine& routine, const std::string& what);
  // By any thread: whether that routine has turned out to be called for each cell.
  [[nodiscard]] bool Spares(const Routine& routine);

  Touches& touches() { return touches_; }
  [[nodiscard]] Frame* caller() const { return caller_; }
  [[nodiscard]] const Routine& routine() const { return routine_; }
  [[nodiscard]] bool is_tracked() const { return slots_ != nullptr; }
  [[nodiscard]] bool is_logged() const { return is_logged_; }

  std::atomic<int> team_size = 0;
  int64_t parallel_loops = 0;  // Those with calls in them, in the regions that are over.

 private:
  [[nodiscard]] std::vector<Scope> Scopes() const;
  [[nodiscard]] stagescope_call Begin(const char* name, const Routine& site,
                                      std::span<const stagescope_meta> meta,
                                      stagescope_call parent) const;
  // All that has happened in the stretch, on the host and on devices.
  void Gather(std::optional<Fields>& fields, Stretch stretch, bool even_if_idle);
  void Capture(stagescope_call call, Fields& fields, StatementLogger* logger);
  [[nodiscard]] bool IsInTeam() const;
  void DeclareArrays();
  // Whether two pointers have changed places in this stretch.
  bool FindSwaps();
  void CutTimed(const Routine& section);

  const Routine& routine_;
  const int64_t* slots_;
  Frame* caller_;
  stagescope_call call_ = 0;  // The main program has none.
  bool is_logged_ = false;    // It is the call whose statements are wanted, or inside that.
  bool has_cut_ = false;
  uint64_t began_ns_ = 0;
  uint64_t cut_ns_ = 0;
  Touches touches_;
  Mirrors mirrors_;
  std::vector<Address> arrays_on_stack_;

  std::mutex mutex_;
  std::map<const Routine*, std::vector<int64_t>> helpers_;
  std::map<const Routine*, uint64_t> small_calls_;
  OldPointers old_pointers_;   // Of the current stretch.
  std::set<Address> swapped_;  // The arrays that it or its calls have swapped.
};

}  // namespace stagescope::wrapped
