#include "base/json.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <random>

#include "base/json_field.h"
#include "base/text.h"
#include "refusal.h"

namespace isoboost {
namespace {

using namespace std::string_literals;

constexpr float kInfiniteFloat = std::numeric_limits<float>::infinity();

float random_finite_float(std::mt19937_64& random) {
  const auto value = std::bit_cast<float>(static_cast<uint32_t>(random()));
  return std::isfinite(value) ? value : -0.0f;
}

std::string random_text(std::mt19937_64& random) {
  const std::string pieces[] = {"a", "\"", "\\", "/", "\n", "\b", "\x1f", "\0"s, "é", "€", "😀"};
  std::string text;
  for (auto n = random() % 6; n > 0; --n) text += pieces[random() % std::size(pieces)];
  return text;
}

// In the form that the readers give: lists of one kind of number are packed.
Json random_json(std::mt19937_64& random, int depth) {
  const auto integer = [&] {
    const auto bits = static_cast<int64_t>(random());
    return bits >> random() % 64;
  };
  switch (random() % (depth > 0 ? 10 : 7)) {
    case 0:
      return nullptr;
    case 1:
      return random() % 2 == 0;
    case 2:
      return integer();
    case 3:
      return random_finite_float(random);
    case 4:
      return random_text(random);
    case 5:
      return Json::Integers{{integer(), integer(), integer()}};
    case 6:
      return Json::Floats{random_finite_float(random), random_finite_float(random)};
    case 7:
      return Json::Array{random_json(random, depth - 1), random_json(random, depth - 1), "x"};
    default:
      Json::Object members;
      for (auto n = random() % 4; n > 0; --n) {
        std::string key = random_text(random);
        members.emplace_back(std::move(key), random_json(random, depth - 1));
      }
      return members;
  }
}

TEST(Text, FloatsReadBackExactlyThroughLibc) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 50000; ++i) {
    const float value = random_finite_float(random);
    std::string text;
    append_float(text, value);
    ASSERT_EQ(std::bit_cast<uint32_t>(std::strtof(text.c_str(), nullptr)),
              std::bit_cast<uint32_t>(value));
    ASSERT_EQ(parse_float(text), value) << text;
  }
}

TEST(Text, FloatsAreShortestAndNeverIntegerLiterals) {
  EXPECT_EQ(format_floats({3, 0.1f, -0.0f, 1.5e10f, 1e-45f, kInfiniteFloat, -kInfiniteFloat, NAN}),
            "[3E0,1E-1,-0E0,1.5E10,1E-45,Infinity,-Infinity,NaN]");
}

TEST(Text, FloatsAreRoundedOnce) {
  // Just above the midpoint of two floats, where float64 would land on it and then round down.
  EXPECT_EQ(parse_float("1.00000005960464477539062500001"), 1.0f + 0x1p-23f);
  EXPECT_EQ(parse_float("1e60"), kInfiniteFloat);
  EXPECT_EQ(parse_float("1e-60"), 0.0f);
}

TEST(Text, NumbersMustFillTheText) {
  EXPECT_EQ(parse_integer(" +12 "), 12);
  for (const char* text : {"", "1.0", "1x", "+-1", "1 2", "9223372036854775808"}) {
    EXPECT_FALSE(parse_integer(text)) << text;
  }
  EXPECT_EQ(parse_floats("(1, 2.5,)"), (std::vector<float>{1, 2.5f}));
  for (const char* text : {"", "0,5", "[1,,2]", "[,]", "[1)", "[[1]]"}) {
    EXPECT_FALSE(parse_floats(text)) << text;
  }
}

TEST(Text, MalformedUtf8IsRecognisedAndKeptOutOfMessages) {
  EXPECT_TRUE(is_utf8("aé€😀\xf4\x8f\xbf\xbf"));
  for (const char* text : {"\x80", "\xc3", "\xc0\xaf", "\xe0\x9f\xbf", "\xed\xa0\x80",
                           "\xf4\x90\x80\x80", "\xe2\x82z", "\xff"}) {
    EXPECT_FALSE(is_utf8(text));
  }
  EXPECT_EQ(in_quotes("é\xff\0z"s),
            "'é?"
            "?z'");
  EXPECT_LT(in_quotes(std::string(1000, 'x')).size(), 100U);
}

TEST(Json, ReadsEveryKindOfValue) {
  const Json expected = json_object(
      "a",
      Json::Array{nullptr, true, false, -7, 2.5f, -kInfiniteFloat, kInfiniteFloat, Json::Object()},
      "b", Json::Integers{{1, 2}}, "c", Json::Floats{100, 0.5f}, "d", Json::Array{1, 1.5f}, "e",
      std::numeric_limits<uint64_t>::max());
  EXPECT_EQ(read_json(R"( {"a": [null, true, false, -7, 2.5, -Infinity, Infinity, { }],
      "b" : [ 1 , 2 ], "c": [1e+2, 5E-1], "d": [1, 1.5], "e": 18446744073709551615} )"),
            expected);
  EXPECT_TRUE(std::isnan(std::get<float>(read_json("NaN").value)));
}

TEST(Json, ReadsAndWritesEscapes) {
  EXPECT_EQ(read_json(R"("\"\\\/\b\f\n\r\t\u0041\u00e9\u20AC\ud83d\ude00")"),
            Json("\"\\/\b\f\n\r\tAé€😀"));
  EXPECT_EQ(write_json("\"\\\n\b\x1fé"), R"("\"\\\n\u0008\u001fé")");
}

TEST(Json, RefusesMalformedText) {
  for (const char* text : {"",
                           "[1,]",
                           "[1 2]",
                           "{1:2}",
                           R"({"a" 1})",
                           R"({"a":1,})",
                           "01",
                           "1.",
                           ".5",
                           "+1",
                           "-",
                           "1e",
                           "1e999",
                           "tru",
                           "[] x",
                           "\"\n\"",
                           R"("\x")",
                           R"("\u12")",
                           R"("\u-123")",
                           R"("\ud800")",
                           R"("\udc00")",
                           R"("\ud800\u0041")",
                           "\"\xff\""}) {
    EXPECT_TRUE(is_refused([&] { read_json(text); }, "Bad JSON at byte")) << text;
  }
}

TEST(Ubjson, WritesBigEndianWithLongCounts) {
  const std::string seven_zeros(7, '\0');
  const Json json = json_object("k", Json::Array{300, 1.0f, Json::Integers{{-2}, ISO_INT32}});
  EXPECT_EQ(write_ubjson(json), "{L" + seven_zeros + "\1k[#L" + seven_zeros +
                                    "\3I\1\x2c"
                                    "d\x3f\x80\0\0[$l#L"s +
                                    seven_zeros + "\1\xff\xff\xff\xfe}");
}

TEST(Ubjson, ReadsFormsThatWeDoNotWrite) {
  EXPECT_EQ(read_ubjson("[NU\xffi\xffN]"), Json(Json::Integers{{255, -1}}));
  EXPECT_EQ(read_ubjson("[$D#i\1\x3f\xf8\0\0\0\0\0\0"s), Json(Json::Floats{1.5f}));
  EXPECT_EQ(read_ubjson("{#i\1U\1kCx"), Json(json_object("k", "x")));
  EXPECT_EQ(read_ubjson("{$i#i\1i\1k\7"), Json(json_object("k", 7)));
}

TEST(Ubjson, RefusesAbsurdCountsWithoutAllocating) {
  for (const char* start : {"[$d#L", "[$L#L", "[#L", "{#L", "SL"}) {
    const auto with_count = [&](char top) { read_ubjson(start + (top + std::string(20, '\1'))); };
    EXPECT_TRUE(is_refused([&] { with_count('\x7f'); }, "bytes left"));
    EXPECT_TRUE(is_refused([&] { with_count('\xff'); }, "a length is -"));
  }
  EXPECT_TRUE(is_refused([] { read_ubjson("[$Z#i\1x"); }, "no size"));
}

TEST(Json, BothReadersLimitNesting) {
  const auto nested = [](size_t n) { return std::string(n, '[') + std::string(n, ']'); };
  for (const auto read : {read_json, read_ubjson}) {
    EXPECT_EQ(write_json(read(nested(kMaxJsonDepth))), nested(kMaxJsonDepth));
    EXPECT_TRUE(is_refused([&] { read(nested(kMaxJsonDepth + 1)); }, "nesting"));
    EXPECT_TRUE(is_refused([&] { read(nested(1000000)); }, "nesting"));
  }
}

TEST(Json, RandomDocumentsSurviveBothEncodings) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 1000; ++i) {
    const Json json = random_json(random, 4);
    ASSERT_EQ(read_json(write_json(json)), json) << write_json(json);
    ASSERT_EQ(read_ubjson(write_ubjson(json)), json) << write_json(json);
  }
}

TEST(JsonField, ErrorsNameThePlace) {
  const Json json = read_json(R"({"a": [{"b": [1, "x"]}], "c": 0, "c": [1, 2.5]})");
  const JsonField root(json, "root");
  EXPECT_EQ(root.at("c").floats(), (std::vector<float>{1, 2.5f}));
  EXPECT_TRUE(is_refused([&] { root.at("z"); }, "root lacks the key 'z'"));
  EXPECT_TRUE(is_refused([&] { root.at("a").items()[0].at("b").integers(); }, "root.a[0].b must"));
}

}  // namespace
}  // namespace isoboost
