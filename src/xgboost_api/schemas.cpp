// The names, types and categories of the columns of matrices, proxies and boosters.
#include <algorithm>
#include <bit>
#include <cstring>
#include <list>

#include "base/text.h"
#include "booster/booster.h"
#include "xgboost_api/handles.h"

using namespace isoboost;
using namespace isoboost::xgb;

namespace {

using SchemaList = std::vector<std::string> Schema::*;

SchemaList schema_list(const char* field) {
  const std::string_view name = required(field, "field");
  if (name == "feature_name") return &Schema::names;
  if (name == "feature_type") return &Schema::types;
  throw InvalidArgument("field is ", in_quotes(name),
                        ", but it must be 'feature_name' or 'feature_type'");
}

// Clients set the same names before every round, and any change would empty the caches.
template <class Owner>
void set_list(Owner& owner, SchemaList list, std::vector<std::string> texts) {
  if (owner.schema().*list == texts) return;
  Schema schema = owner.schema();
  schema.*list = std::move(texts);
  owner.set_schema(std::move(schema));
}

// Arrow's buffers for each column's categories, and the JSON that points to them.
class CategoryBuffers : public Handle {
 public:
  static constexpr const char* kName = "categories";

  explicit CategoryBuffers(const std::vector<Dictionary>& dictionaries) {
    Json::Array columns;
    for (const Dictionary& each : dictionaries) {
      columns.push_back(each.size() == 0       ? Json()
                        : each.strings.empty() ? keep_integers(each.integers, each.integer_type)
                                               : keep_strings(each.strings));
    }
    json_ = write_json(std::move(columns));
  }

  const char* json() const { return json_.c_str(); }

 private:
  Json keep_integers(const std::vector<int64_t>& values, int32_t type) {
    static_assert(std::endian::native == std::endian::little, "the low bytes must come first");
    const int64_t size = element_bytes(type);
    std::vector<char>& bytes = buffers_.emplace_back(values.size() * size);
    for (size_t i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * size], &values[i], size);
    return write_interface(bytes.data(), type, {std::ssize(values)});
  }

  Json keep_strings(const std::vector<std::string>& strings) {
    std::vector<char>& bytes = buffers_.emplace_back();
    std::vector<int64_t> offsets = {0};
    for (const std::string& text : strings) {
      bytes.insert(bytes.end(), text.begin(), text.end());
      offsets.push_back(std::ssize(bytes));
    }
    if (bytes.size() > INT32_MAX) {
      throw InvalidArgument(
          "a column's categories take over 2 GiB, which Arrow strings cannot hold");
    }
    return Json::Object{{"offsets", keep_integers(offsets, ISO_INT32)},
                        {"values", write_interface(bytes.data(), ISO_INT8, {std::ssize(bytes)})}};
  }

  std::list<std::vector<char>> buffers_;
  std::string json_;
};

// `json` may be null.
void export_categories(const Schema& schema, CategoriesHandle* out, const char** json) {
  std::unique_ptr<CategoryBuffers> buffers;
  if (std::ranges::any_of(schema.categories, &Dictionary::size)) {
    buffers = std::make_unique<CategoryBuffers>(schema.categories);
  }
  if (json) *json = buffers ? buffers->json() : nullptr;
  hand_over(std::move(buffers), out);
}

}  // namespace

int XGDMatrixSetStrFeatureInfo(DMatrixHandle matrix, const char* field, const char** texts,
                               bst_ulong count) {
  return answer([&] {
    const SchemaList list = schema_list(field);
    std::vector<std::string> given = read_texts(texts, count, field);
    if (ProxyHandle* proxy = as_proxy(matrix)) {
      proxy->schema.*list = std::move(given);
    } else {
      check(capi::changing(core_matrix(matrix),
                           [&](Matrix& self) { set_list(self, list, std::move(given)); }));
    }
  });
}

int XGDMatrixGetStrFeatureInfo(DMatrixHandle matrix, const char* field, bst_ulong* count,
                               const char*** texts) {
  return answer([&] {
    const SchemaList list = schema_list(field);
    if (ProxyHandle* proxy = as_proxy(matrix)) {
      return proxy->lent(field).lend(proxy->schema.*list, count, texts);
    }
    Lent& result = unwrap_as<MatrixHandle>(matrix, "matrix").lent(field);
    read_matrix(matrix,
                [&](const Matrix& self) { result.lend(self.schema().*list, count, texts); });
  });
}

int XGBoosterSetStrFeatureInfo(BoosterHandle booster, const char* field, const char** texts,
                               bst_ulong count) {
  return answer([&] {
    const SchemaList list = schema_list(field);
    use_booster(booster,
                [&](Booster& self) { set_list(self, list, read_texts(texts, count, field)); });
  });
}

int XGBoosterGetStrFeatureInfo(BoosterHandle booster, const char* field, bst_ulong* count,
                               const char*** texts) {
  return answer([&] {
    const SchemaList list = schema_list(field);
    Lent& result = model_at(booster).lent(field);
    use_booster(booster, [&](Booster& self) { result.lend(self.schema().*list, count, texts); });
  });
}

int XGDMatrixGetCategories(DMatrixHandle matrix, const char* /*config*/, CategoriesHandle* out) {
  return answer([&] {
    read_matrix(matrix,
                [&](const Matrix& self) { export_categories(self.schema(), out, nullptr); });
  });
}

int XGDMatrixGetCategoriesExportToArrow(DMatrixHandle matrix, const char* /*config*/,
                                        CategoriesHandle* out, const char** json) {
  return answer([&] {
    required(json, "json");
    read_matrix(matrix, [&](const Matrix& self) { export_categories(self.schema(), out, json); });
  });
}

int XGBoosterGetCategories(BoosterHandle booster, const char* /*config*/, CategoriesHandle* out) {
  return answer([&] {
    use_booster(booster, [&](Booster& self) { export_categories(self.schema(), out, nullptr); });
  });
}

int XGBoosterGetCategoriesExportToArrow(BoosterHandle booster, const char* /*config*/,
                                        CategoriesHandle* out, const char** json) {
  return answer([&] {
    required(json, "json");
    use_booster(booster, [&](Booster& self) { export_categories(self.schema(), out, json); });
  });
}

int XGBCategoriesFree(CategoriesHandle categories) {
  return answer([&] { delete &unwrap_as<CategoryBuffers>(categories, "categories"); });
}
