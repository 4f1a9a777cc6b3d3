#include "diff/comparisons.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/parallel.hpp"

namespace stagescope {
namespace {

struct Share {
  size_t pair;
  Comparison comparison;
};
static_assert(std::is_trivially_copyable_v<Share>);

void CompareSome(const std::vector<FieldPair>& pairs, const std::vector<size_t>& some,
                 const DiffOptions& options, Progress& progress, std::vector<Comparison>& into) {
  uint64_t total = 0;
  for (const size_t i : some) total += pairs[i].run_field().bytes();
  progress.Expect(total);
  // A large field has all the cores to itself; small ones run side by side.
  constexpr uint64_t kAlwaysLarge = uint64_t{16} << 20U;
  const auto is_large = [&](size_t i) {
    return pairs[i].run_field().bytes() > std::min(total / (4 * WorkerCount()), kAlwaysLarge);
  };
  const auto compare = [&](size_t i) { into[i] = Compare(pairs[i], options.tolerance, progress); };
  ParallelFor(some.size(), [&](size_t position) {
    if (!is_large(some[position])) compare(some[position]);
  });
  for (const size_t i : some) {
    if (is_large(i)) compare(i);
  }
}

// The largest first, each to the member that has the least so far.
std::vector<size_t> OwnShare(const std::vector<FieldPair>& pairs, std::vector<size_t> all,
                             const Team& team) {
  std::ranges::stable_sort(all, std::greater(),
                           [&](size_t i) { return pairs[i].run_field().bytes(); });
  std::vector<uint64_t> loads(team.size);
  std::vector<size_t> own;
  for (const size_t i : all) {
    const auto least = std::ranges::min_element(loads);
    *least += pairs[i].run_field().bytes() + 1;
    if (std::cmp_equal(least - loads.begin(), team.member)) own.push_back(i);
  }
  return own;
}

std::vector<Comparison> CompareEach(const std::vector<FieldPair>& pairs, const DiffOptions& options,
                                    Progress& progress) {
  std::vector<Comparison> comparisons(pairs.size());
  std::vector<size_t> left(pairs.size());
  std::iota(left.begin(), left.end(), size_t{0});
  if (options.team.size > 1) {
    const std::vector<size_t> own = OwnShare(pairs, left, options.team);
    CompareSome(pairs, own, options, progress, comparisons);
    // A trace that is still growing may have shown each member other fields.
    const auto stamp = [&](size_t i) { return i + (pairs.size() << 32U); };
    std::string bytes;
    for (const size_t i : own) {
      const Share share{stamp(i), comparisons[i]};
      bytes.append(reinterpret_cast<const char*>(&share), sizeof share);
    }
    bytes = options.team.gather(bytes);
    for (size_t at = 0; at + sizeof(Share) <= bytes.size(); at += sizeof(Share)) {
      Share share{};
      std::memcpy(&share, &bytes[at], sizeof share);
      const size_t i = share.pair - stamp(0);
      if (i >= pairs.size()) continue;
      comparisons[i] = share.comparison;
      left[i] = pairs.size();
    }
    // What a member failed at is tried again, and its error then reported.
    std::erase(left, pairs.size());
  }
  CompareSome(pairs, left, options, progress, comparisons);
  return comparisons;
}

}  // namespace

Hash Comparisons::KeyOf(const FieldPair& pair) {
  const auto layout = [&](const FieldInfo& field) {
    const auto [entry, is_new] = layouts_.try_emplace(&field, Hash{layouts_.size()});
    if (is_new && field.terms.IsPlain()) entry->second = LayoutHash(field);
    return entry->second;
  };
  const std::array hashes = {pair.reference_summary().hash, pair.run_summary().hash,
                             layout(pair.reference_field()), layout(pair.run_field())};
  return HashBytes(hashes.data(), sizeof hashes);
}

void Comparisons::CompareBatch() {
  constexpr size_t kBatch = 2048;
  const size_t left = partners_.size() - first_;
  // A team meets only once.
  batch_.assign(result_.options.team.size > 1 ? left : std::min(left, kBatch), nullptr);
  std::vector<FieldPair> pairs;
  std::vector<Comparison*> places;
  for (CaptureId i = 0; i < batch_.size(); ++i) {
    const FieldPair pair{result_.reference, result_.run, partners_[first_ + i], first_ + i};
    if (pair.reference == kNone || pair.SameHash()) continue;
    std::shared_ptr<Comparison>& known =
        pair.HasValues() && pair.reference_field().terms.convention.sort_by.empty()
            ? recent_.At(KeyOf(pair))
            : batch_[i];
    if (!known) {
      known = std::make_shared<Comparison>();
      pairs.push_back(pair);
      places.push_back(known.get());
    }
    batch_[i] = known;
  }
  const std::vector<Comparison> made = CompareEach(pairs, result_.options, progress_);
  for (size_t i = 0; i < made.size(); ++i) *places[i] = made[i];
}

Comparison Comparisons::Of(CaptureId run) {
  if (run >= first_ + batch_.size()) {
    first_ = run;
    CompareBatch();
  }
  if (batch_[run - first_]) return *batch_[run - first_];
  return Compare({result_.reference, result_.run, partners_[run], run}, std::nullopt, progress_);
}

}  // namespace stagescope
