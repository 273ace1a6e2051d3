/* Learns which points of a grid lie inside a circle, on a GPU if there is one. */
#include <isoboost/isoboost.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 40, kRows = kSide * kSide };

static void check(IsoStatus status) {
  if (status == ISO_OK) return;
  fprintf(stderr, "isoboost: %s\n", isoboost_last_error());
  exit(EXIT_FAILURE);
}

static IsoArray row_major(float* data, int64_t columns) {
  const IsoArray array = {.data = data,
                          .type = ISO_FLOAT32,
                          .memory = ISO_HOST_MEMORY,
                          .rows = kRows,
                          .columns = columns,
                          .row_stride = columns * (int64_t)sizeof(float),
                          .column_stride = sizeof(float)};
  return array;
}

int main(void) {
  static float points[kRows * 2], inside[kRows], chances[kRows];
  for (int row = 0; row < kRows; ++row) {
    const int x = row % kSide - kSide / 2, y = row / kSide - kSide / 2;
    points[2 * row] = (float)x;
    points[2 * row + 1] = (float)y;
    inside[row] = x * x + y * y < 225;
  }
  const IsoArray features = row_major(points, 2), labels = row_major(inside, 1);
  const IsoTable table = {.blocks = &features, .block_count = 1, .missing = NAN};
  IsoMatrix* matrix = NULL;
  check(isoboost_matrix_create(&table, 0, &matrix));
  check(isoboost_matrix_set_field(matrix, "label", &labels));

  const char* names[] = {"objective", "device"};
  const char* values[] = {"binary:logistic", "auto"};
  IsoBooster* booster = NULL;
  check(isoboost_booster_create(&booster));
  check(isoboost_booster_set_params(booster, names, values, 2));
  for (int round = 0; round < 30; ++round) check(isoboost_booster_update(booster, matrix));

  const IsoPrediction what = {.kind = ISO_PREDICT_VALUE};
  const IsoArray out = row_major(chances, 1);
  check(isoboost_booster_predict(booster, matrix, &what, &out));
  int right = 0;
  for (int row = 0; row < kRows; ++row) right += (chances[row] > 0.5f) == (inside[row] > 0);
  printf("%d of %d points are classed rightly\n", right, kRows);

  isoboost_booster_free(booster);
  isoboost_matrix_free(matrix);
  return EXIT_SUCCESS;
}
