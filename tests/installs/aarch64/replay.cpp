// Usage: replay ROUNDS SCHEMA [NAME VALUE]... Stands in for Python on an emulated processor: trains
// on the float32 files x, label and weight, writes model and predictions, and prints the metrics.
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <isoboost/isoboost.hpp>

namespace {

std::vector<float> read_floats(const char* path) {
  std::vector<float> values(std::filesystem::file_size(path) / sizeof(float));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(float));
  return values;
}

}  // namespace

int main(int argc, char** argv) {
  const auto x = read_floats("x"), label = read_floats("label"), weight = read_floats("weight");
  const auto rows = static_cast<int64_t>(label.size());
  const IsoArray features = iso::host_array(x.data(), rows, x.size() / rows);
  const IsoTable table = {&features, 1, NAN, argv[2]};
  iso::Matrix matrix(table);
  matrix.set_field("label", iso::host_array(label.data(), rows));
  matrix.set_field("weight", iso::host_array(weight.data(), rows));

  iso::Params params;
  for (int i = 3; i + 1 < argc; i += 2) params.emplace_back(argv[i], argv[i + 1]);
  iso::Booster booster(params);
  for (int round = 0; round < std::stoi(argv[1]); ++round) {
    booster.update(matrix);
    for (const auto& [name, value] : booster.evaluate(matrix)) {
      std::printf("%s %a\n", name.c_str(), value);
    }
  }

  std::ofstream("model", std::ios::binary) << booster.save("json");
  const std::vector<float> predictions = booster.predict(table);
  std::ofstream("predictions", std::ios::binary)
      .write(reinterpret_cast<const char*>(predictions.data()), predictions.size() * sizeof(float));
}
