#include "data/input.h"

#include <numeric>

#include "devices.h"

namespace isoboost {
namespace {

// A GPU takes so much in stages, of which the last is not full.
TEST_ON_EACH_DEVICE(Input, LargeArraysArriveWhole) {
  std::vector<int64_t> values(3'500'003);
  std::iota(values.begin(), values.end(), 1);
  const auto copy = zeroed<int64_t>(backend, values.size());
  backend.add_integers(copy.data(), upload(backend, values).data(), std::ssize(values));
  EXPECT_TRUE(download(copy) == values);
}

template <class T>
void expect_conversion(Backend& backend, int32_t type, int64_t rows, int64_t columns) {
  std::vector<T> source(rows * columns);
  for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<T>(i * 37 % 101);
  const auto there = upload(backend, source);
  const int64_t size = sizeof(T);
  for (const bool by_column : {false, true}) {
    // The rows are read backwards.
    const int64_t row_step = by_column ? 1 : columns, column_step = by_column ? rows : 1;
    const ArrayView view = {there.data() + std::max<int64_t>(rows - 1, 0) * row_step,
                            type,
                            backend.device(),
                            rows,
                            columns,
                            -row_step * size,
                            column_step * size};
    const Buffer<float> out(backend, source.size());
    backend.to_float(view, 7, {out.data(), columns, 1});
    std::vector<float> expected;
    for (int64_t row = rows - 1; row >= 0; --row) {
      for (int64_t column = 0; column < columns; ++column) {
        const T value = source[row * row_step + column * column_step];
        expected.push_back(value == 7 ? math::nan() : static_cast<float>(value));
      }
    }
    EXPECT_TRUE(same_bits(download(out), expected)) << type << ": " << rows << " by " << columns;
  }
}

TEST_ON_EACH_DEVICE(Input, ConvertsAnyTypeAndStrides) {
  for (const int64_t rows : {0, 1, 33, 16385}) {
    for (const int64_t columns : {1, 3, 9}) {
      expect_conversion<float>(backend, ISO_FLOAT32, rows, columns);
      expect_conversion<double>(backend, ISO_FLOAT64, rows, columns);
      expect_conversion<int8_t>(backend, ISO_INT8, rows, columns);
      expect_conversion<uint64_t>(backend, ISO_UINT64, rows, columns);
    }
  }
}

TEST_ON_EACH_DEVICE(Input, ReadsEveryFiniteHalf) {
  std::vector<uint16_t> halves;
  std::vector<float> expected;
  for (uint32_t bits = 0; bits < 65536; ++bits) {
    const int exponent = static_cast<int>(bits >> 10 & 31);
    if (exponent == 31) continue;
    const auto digits = static_cast<float>((bits & 1023) + (exponent > 0 ? 1024 : 0));
    halves.push_back(bits);
    expected.push_back((bits >> 15 ? -1.0f : 1.0f) *
                       std::ldexp(digits, std::max(exponent, 1) - 25));
  }
  const auto there = upload(backend, halves);
  const Buffer<float> out(backend, halves.size());
  backend.to_float({there.data(), ISO_FLOAT16, backend.device(), std::ssize(halves), 1, 2, 0},
                   math::nan(), {out.data(), 1, 1});
  EXPECT_TRUE(same_bits(download(out), expected));
}

TEST_ON_EACH_DEVICE(Input, FillsAndFindsTheFirstInvalidValue) {
  for (const int64_t size : kAwkwardSizes) {
    const Buffer<float> filled(backend, size);
    backend.fill(filled.data(), size, 2);
    std::vector<float> values = download(filled);
    EXPECT_EQ(values, std::vector<float>(size, 2));
    EXPECT_EQ(backend.find_invalid(filled.data(), size, {0, 3, true}), size);
    if (size == 0) continue;
    for (const float bad : {math::nan(), -1.0f, 3.5f, 1.5f}) {
      values[size - 1] = values[size / 3] = bad;
      EXPECT_EQ(backend.find_invalid(upload(backend, values).data(), size, {0, 3, true}), size / 3);
    }
  }
}

TEST_ON_EACH_DEVICE(Input, FlagsColumnsWithMissingValuesOrZeros) {
  for (const int64_t rows : {1, 33, 70001}) {
    for (const bool by_column : {false, true}) {
      std::vector<float> values = normal_floats(rows * 5, 1);
      std::ranges::replace(values, 0.0f, 1.0f);
      FloatView view = {nullptr, rows, 5, by_column ? 1 : 5, by_column ? rows : 1, 99};
      const FloatSink cells = {values.data(), view.row_stride, view.column_stride};
      cells.at(rows - 1, 1) = math::nan();
      cells.at(rows / 2, 2) = -math::infinity();
      cells.at(0, 3) = -0.0f;
      cells.at(0, 4) = 99;
      const auto there = upload(backend, values);
      view.data = there.data();
      EXPECT_EQ(backend.column_flags(view),
                (std::vector<uint32_t>{0, kHasMissing, 0, kHasZero, kHasMissing}));
    }
  }
}

TEST_ON_EACH_DEVICE(Input, AlignsColumnsAndCodes) {
  const float nan = math::nan();
  const auto codes = upload(backend, std::vector<float>{9, 2, nan, 0});
  const auto sources = upload(backend, std::vector<ColumnSource>{{1, 3, 1}, {0, 0, 0}});
  for (const int64_t rows : kAwkwardSizes) {
    std::vector<float> values, expected;
    for (int64_t row = 0; row < rows; ++row) {
      const auto code = static_cast<float>(row % 5 - 1);
      values.insert(values.end(), {static_cast<float>(row), code});
      expected.insert(expected.end(), {code == 0   ? 2
                                       : code == 2 ? 0
                                                   : nan,
                                       static_cast<float>(row)});
    }
    const Buffer<float> out(backend, values.size());
    backend.align_columns({row_major(upload(backend, values).data(), rows, 2)}, sources.data(), 2,
                          codes.data(), out.data());
    EXPECT_TRUE(same_bits(download(out), expected)) << rows;
  }
}

TEST(Scratch, ReusesMemoryOnceItHasGrown) {
  const auto backend = open_cpu(1);
  Scratch scratch(*backend);
  const auto take_two = [&] {
    const Scratch::Frame frame(scratch);
    char* first = scratch.take<char>(1000);
    const Scratch::Frame inner(scratch);
    return std::pair(first, scratch.take<char>(5000));
  };
  take_two();
  const auto grown = take_two();
  EXPECT_EQ(grown.second - grown.first, 1024);
  EXPECT_EQ(take_two(), grown);
  EXPECT_EQ(scratch.peak_bytes(), 1024U + 5120U);
}

}  // namespace
}  // namespace isoboost
