// Learns which points of a grid lie inside a circle, on a GPU if there is one, and predicts from a
// saved copy of the model.
#include <cmath>
#include <iostream>
#include <isoboost/isoboost.hpp>
#include <vector>

int main() try {
  std::vector<int> points, inside;
  for (int y = -20; y < 20; ++y) {
    for (int x = -20; x < 20; ++x) {
      points.insert(points.end(), {x, y});
      inside.push_back(x * x + y * y < 225);
    }
  }
  const auto rows = static_cast<int64_t>(inside.size());
  const IsoArray features = iso::host_array(points.data(), rows, 2);
  const IsoTable table = {&features, 1, NAN, nullptr};
  iso::Matrix matrix(table);
  matrix.set_field("label", iso::host_array(inside.data(), rows));

  iso::Booster booster({{"objective", "binary:logistic"}, {"device", "auto"}, {"eta", "0.3"}});
  for (int round = 0; round < 30; ++round) booster.update(matrix);

  iso::Booster loaded;
  loaded.load(booster.save());
  const std::vector<float> chances = loaded.predict(table);
  int right = 0;
  for (int64_t row = 0; row < rows; ++row) right += (chances[row] > 0.5f) == (inside[row] > 0);
  std::cout << right << " of " << rows << " points are classed rightly\n";
} catch (const iso::Error& error) {
  std::cerr << "isoboost: " << error.what() << "\n";
  return 1;
}
