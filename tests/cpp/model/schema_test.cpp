#include "model/schema.h"

#include <gtest/gtest.h>

#include "model/schema_json.h"
#include "refusal.h"

namespace isoboost {
namespace {

constexpr std::string_view kSchemaText =
    R"({"names":["x","town","id"],"types":["float","c","c"],"categories":)"
    R"([null,{"strings":["b","é"]},{"integers":[18446744073709551615,3],"type":9}]})";

Schema three_columns() {
  return {{"x", "town", "id"}, {"float", "c", "c"}, {{}, {{"b", "é"}}, {{}, {-1, 3}, ISO_UINT64}}};
}

TEST(Schema, AcceptsFullAndEmptyLists) {
  EXPECT_NO_THROW(check_schema(three_columns(), 3));
  EXPECT_NO_THROW(check_schema({}, 3));
  EXPECT_NO_THROW(check_schema({{}, {"q", "int", "i", "c"}, {}}, 4));
}

TEST(Schema, RefusalsNameTheCause) {
  const std::pair<void (*)(Schema&), const char*> faults[] = {
      {[](Schema& s) { s.names.pop_back(); }, "feature_names has 2 entries, but there are 3"},
      {[](Schema& s) { s.types.emplace_back("q"); }, "feature_types has 4 entries"},
      {[](Schema& s) { s.categories.pop_back(); }, "categories has 2 entries"},
      {[](Schema& s) { s.names[2] = "x"; }, "'x' twice"},
      {[](Schema& s) { s.types[0] = "str"; }, "feature_types[0] is 'str'"},
      {[](Schema& s) { s.types[1] = "q"; }, "Column 'town' has categories"},
      {[](Schema& s) { s.categories[1].strings.emplace_back("b"); }, "category 'b' twice"},
      {[](Schema& s) { s.categories[2].integers.push_back(3); }, "category 3 twice"},
      {[](Schema& s) { s.categories[1].integers = {1}; }, "both string and integer"},
      {[](Schema& s) { s.categories[2].integer_type = ISO_UINT8; }, "-1, which does not fit"},
      {[](Schema& s) { s.categories[2].integer_type = ISO_FLOAT32; }, "no integer type"},
  };
  for (const auto& [spoil, cause] : faults) {
    Schema schema = three_columns();
    spoil(schema);
    EXPECT_TRUE(is_refused([&] { check_schema(schema, 3); }, cause));
  }
}

TEST(SchemaJson, HasTheFormThatTheCAbiDescribes) {
  EXPECT_EQ(schema_to_json(three_columns()), kSchemaText);
  EXPECT_EQ(schema_to_json(schema_from_json(kSchemaText)), kSchemaText);
  EXPECT_EQ(schema_to_json({}), R"({"names":null,"types":null,"categories":null})");
}

TEST(SchemaJson, GivenKeysReplaceAndNullClears) {
  const Schema schema = schema_from_json(R"({"names":["a"],"categories":null})", three_columns());
  EXPECT_EQ(schema.names, std::vector<std::string>{"a"});
  EXPECT_EQ(schema.types, three_columns().types);
  EXPECT_TRUE(schema.categories.empty());
}

TEST(SchemaJson, RefusesOtherForms) {
  const std::pair<const char*, const char*> faults[] = {
      {"[]", "schema must be an object"},
      {R"({"name":[]})", "['name'] is unknown"},
      {R"({"names":[1]})", "list of strings"},
      {R"({"categories":[{}]})", "either 'strings' or 'integers'"},
      {R"({"categories":[{"integers":[1.5]}]})", "integers"},
      {R"({"categories":[{"integers":[1],"type":0}]})", "no integer type"},
      {R"({"categories":[{"integers":[9223372036854775808]}]})", "of signed"},
      {R"({"categories":[{"integers":[-1],"type":9}]})", "of unsigned"},
  };
  for (const auto& fault : faults) {
    EXPECT_TRUE(is_refused([&] { schema_from_json(fault.first); }, fault.second));
  }
}

TEST(SchemaJson, WritesMapsAndPairs) {
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  EXPECT_EQ(to_json(std::map<std::string, std::string>{{"b", "\""}, {"a", "1"}}),
            R"({"a":"1","b":"\""})");
  EXPECT_EQ(to_json(Pairs{{"m", "2"}, {"m", "1"}}), R"([["m","2"],["m","1"]])");
  EXPECT_EQ(to_json(Pairs()), "[]");
}

}  // namespace
}  // namespace isoboost
