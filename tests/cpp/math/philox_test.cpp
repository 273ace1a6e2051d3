#include "math/philox.h"

#include <gtest/gtest.h>

#include <array>
#include <set>

namespace isoboost {
namespace {

using Words = std::array<uint32_t, 4>;

Words words(const RandomBits& bits) { return std::to_array(bits.word); }

// The known answers that the algorithm's authors published.
TEST(Philox, GivesThePublishedValues) {
  EXPECT_EQ(words(philox(0, {})), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(philox(UINT64_MAX, {{~0U, ~0U, ~0U, ~0U}})),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(words(philox(0x299f31d0a4093822, {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}})),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Philox, EveryPartOfTheKeyAndCounterMatters) {
  constexpr Purpose kPurpose = Purpose::kRankingPairs;
  const RandomSource source = {0, 0, kPurpose};
  const std::set<Words> draws = {words(source.draw(0)),
                                 words(source.draw(1)),
                                 words(source.draw(uint64_t{1} << 32)),
                                 words(source.draw(0, 1)),
                                 words(RandomSource{1, 0, kPurpose}.draw(0)),
                                 words(RandomSource{uint64_t{1} << 32, 0, kPurpose}.draw(0)),
                                 words(RandomSource{0, 1, kPurpose}.draw(0)),
                                 words(RandomSource{0, 0, Purpose{}}.draw(0))};
  EXPECT_EQ(draws.size(), 8U);
}

TEST(Philox, BoundedDrawsAreUniform) {
  EXPECT_EQ(RandomBits{}.below(7), 0U);
  EXPECT_EQ((RandomBits{{~0U, ~0U}}.below(UINT32_MAX)), UINT32_MAX - 1);
  std::array<int, 7> counts = {};
  for (uint64_t item = 0; item < 70000; ++item) {
    ++counts.at(RandomSource{3, 5, Purpose::kRankingPairs}.draw(item).below(7));
  }
  for (const int count : counts) EXPECT_NEAR(count, 10000, 400);
}

}  // namespace
}  // namespace isoboost
