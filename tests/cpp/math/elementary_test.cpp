#include "math/elementary.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

#include "math/special.h"

namespace isoboost {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The error in units of the last place of `exact`. Overflow and NaN must match exactly.
template <class Real>
double ulps(Real actual, long double exact) {
  using Limits = std::numeric_limits<Real>;
  const auto rounded = static_cast<Real>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(actual)) {
    return actual == rounded || (std::isnan(actual) && std::isnan(rounded)) ? 0 : kInfinity;
  }
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

// Bit patterns across the whole range, dense samples where the functions do their work, and the
// neighbours of each point at which they change course.
template <class Real>
std::vector<Real> sweep() {
  using Limits = std::numeric_limits<Real>;
  using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  std::mt19937_64 random(6);
  std::uniform_real_distribution<Real> unit(-1, 1);
  std::vector<Real> values = {Limits::quiet_NaN()};
  for (int i = 0; i < 50000; ++i) {
    const auto bits = static_cast<Bits>(random());
    values.push_back(std::bit_cast<Real>(bits));
    values.push_back(std::bit_cast<Real>(bits >> random() % (8 * sizeof(Bits))));  // subnormals
    values.push_back(unit(random) * 2);
    values.push_back(unit(random) * 110);
    values.push_back(1 + std::ldexp(unit(random), -i % Limits::digits));
  }
  const Real root = std::sqrt(Real{2});
  for (const Real edge :
       {Real{0}, Real{1}, root, root / 2, root - 1, 1 - root / 2, Limits::min(), Limits::epsilon(),
        Limits::infinity(), Real(87.336544), Real(88.722839), Real(103.972077)}) {
    for (const Real toward : {Real{0}, Limits::infinity()}) {
      Real x = edge;
      for (int step = 0; step < 100; ++step, x = std::nextafter(x, toward)) {
        values.insert(values.end(), {x, -x});
      }
    }
  }
  return values;
}

template <class Real, class Ours, class Exact>
void expect_within(double limit, const std::vector<Real>& inputs, Ours ours, Exact exact) {
  double worst = 0;
  Real worst_input = 0;
  for (const Real x : inputs) {
    if (const double error = ulps<Real>(ours(x), exact(x)); error > worst) {
      worst = error;
      worst_input = x;
    }
  }
  testing::Test::RecordProperty("ulps", std::to_string(worst));
  EXPECT_LE(worst, limit) << "at " << testing::PrintToString(worst_input);
}

template <class Real>
void expect_log_within(double limit) {
  expect_within(
      limit, sweep<Real>(), [](Real x) { return math::log(x); },
      [](long double x) { return std::log(x); });
}

template <class Real>
void expect_log1p_within(double limit) {
  std::vector<Real> inputs = sweep<Real>();
  std::erase_if(inputs, [](Real x) { return !std::isfinite(x) || x <= -1; });
  expect_within(
      limit, inputs, [](Real x) { return math::log1p(x); },
      [](long double x) { return std::log1p(x); });
}

// Where long double is no wider than double, the reference's own error joins ours.
constexpr double kReferenceUlps = std::numeric_limits<long double>::digits > 53 ? 0 : 1;

TEST(Elementary, ExpIsCloseToLibm) {
  expect_within(
      1.1, sweep<float>(), [](float x) { return math::exp(x); },
      [](long double x) { return std::exp(x); });
}

TEST(Elementary, FloatLogIsCloseToLibm) { expect_log_within<float>(1.1); }
TEST(Elementary, DoubleLogIsCloseToLibm) { expect_log_within<double>(1.1 + kReferenceUlps); }
TEST(Elementary, FloatLog1pIsCloseToLibm) { expect_log1p_within<float>(1.6); }
TEST(Elementary, DoubleLog1pIsCloseToLibm) { expect_log1p_within<double>(1.6 + kReferenceUlps); }

TEST(Elementary, SigmoidIsCloseToLibm) {
  expect_within(
      2.5, sweep<float>(), [](float x) { return math::sigmoid(x); },
      [](long double x) { return 1 / (1 + std::exp(-x)); });
}

TEST(Elementary, DoubleExpAndExpm1AreCloseToLibm) {
  std::vector<double> inputs = sweep<double>();
  for (int i = -7500; i < 7500; ++i) inputs.push_back(i / 10.0);
  expect_within(
      1.1 + kReferenceUlps, inputs, [](double x) { return math::exp(x); },
      [](long double x) { return std::exp(x); });
  expect_within(
      2 + kReferenceUlps, inputs, [](double x) { return math::expm1(x); },
      [](long double x) { return std::expm1(x); });
}

TEST(Elementary, FloatExpm1IsCloseToLibm) {
  expect_within(
      3.5, sweep<float>(), [](float x) { return math::expm1(x); },
      [](long double x) { return std::expm1(x); });
}

TEST(Elementary, TanhIsCloseToLibm) {
  expect_within(
      1.6, sweep<float>(), [](float x) { return math::tanh(x); },
      [](long double x) { return std::tanh(x); });
}

// Its error is absolute near its zeros, so it is measured beside a constant.
TEST(Elementary, LogFactorialIsCloseToLibm) {
  std::vector<float> labels = sweep<float>();
  std::erase_if(labels, [](float x) { return !std::isfinite(x) || x < 0; });
  expect_within(
      4 + kReferenceUlps, std::vector<double>(labels.begin(), labels.end()),
      [](double x) { return math::log_factorial(x) + 17; },
      [](long double x) { return std::lgamma(x + 1) + 17; });
}

// The series loses up to eight bits just before the continued fraction takes over.
TEST(Elementary, NormalTailIsCloseToLibm) {
  std::vector<double> inputs;
  for (int i = -9000; i < 9000; ++i) inputs.push_back(i / 256.0);
  const auto mass = [](long double z) { return std::erfc(z / std::sqrt(2.0L)) / 2; };
  const double limit = 600 + 2000 * kReferenceUlps;
  expect_within(
      limit, inputs, [](double z) { return math::normal_tail(z).cumulative_hazard; },
      [&](long double z) { return z > 0 ? -std::log(mass(z)) : -std::log1p(-mass(-z)); });
  expect_within(
      limit, inputs, [](double z) { return math::normal_tail(z).hazard; },
      [&](long double z) {
        return std::exp(-z * z / 2) / std::sqrt(8 * std::atan(1.0L)) / mass(z);
      });
}

TEST(Elementary, SpecialValuesAreExact) {
  EXPECT_EQ(math::exp(0.0f), 1);
  EXPECT_EQ(math::exp(-kInfinity), 0);
  EXPECT_EQ(math::exp(kInfinity), kInfinity);
  EXPECT_EQ(math::log(1.0f), 0);
  EXPECT_EQ(math::log(1.0), 0);
  EXPECT_EQ(math::log(-0.0f), -kInfinity);
  EXPECT_EQ(math::log1p(0.0f), 0);
  EXPECT_EQ(math::log1p(1e-300), 1e-300);
  EXPECT_EQ(math::sigmoid(0.0f), 0.5f);
  EXPECT_EQ(math::sigmoid(-kInfinity), 0);
  EXPECT_EQ(math::sigmoid(kInfinity), 1);
}

}  // namespace
}  // namespace isoboost
