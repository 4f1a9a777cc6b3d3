#pragma once

#include <vector>

#include "nonfinite/births.hpp"

namespace stagescope {

// How the births of special cells on different ranks relate.
struct BirthsAcrossRanks {
  std::vector<uint32_t> order;  // Of the births, as the job went.
  // By birth: the one on another rank whose cells it only received in an exchange, or kNone.
  std::vector<uint32_t> sender;
};

BirthsAcrossRanks FollowExchanges(const LineageGraph& graph, const std::vector<Birth>& births);

}  // namespace stagescope
