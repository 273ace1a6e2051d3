/* Learns which points of a grid lie inside a circle, through XGBoost's C API alone. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <xgboost/c_api.h>

enum { kSide = 40, kRows = kSide * kSide };

static void check(int code) {
  if (code == 0) return;
  fprintf(stderr, "%s\n", XGBGetLastError());
  exit(EXIT_FAILURE);
}

int main(void) {
  static float points[kRows][2], inside[kRows];
  for (int row = 0; row < kRows; ++row) {
    points[row][0] = (float)(row % kSide - kSide / 2);
    points[row][1] = (float)(row / kSide - kSide / 2);
    inside[row] = points[row][0] * points[row][0] + points[row][1] * points[row][1] < 225;
  }
  DMatrixHandle matrix = NULL;
  check(XGDMatrixCreateFromMat(&points[0][0], kRows, 2, NAN, &matrix));
  check(XGDMatrixSetFloatInfo(matrix, "label", inside, kRows));

  BoosterHandle booster = NULL;
  check(XGBoosterCreate(&matrix, 1, &booster));
  check(XGBoosterSetParam(booster, "objective", "binary:logistic"));
  for (int round = 0; round < 30; ++round) check(XGBoosterUpdateOneIter(booster, round, matrix));

  /* The booster owns the predictions and their shape. */
  const char* request =
      "{\"type\": 0, \"training\": false, \"strict_shape\": false,"
      " \"iteration_begin\": 0, \"iteration_end\": 0}";
  const bst_ulong* shape = NULL;
  bst_ulong dimensions = 0;
  const float* chances = NULL;
  check(XGBoosterPredictFromDMatrix(booster, matrix, request, &shape, &dimensions, &chances));
  int right = 0;
  for (bst_ulong row = 0; row < shape[0]; ++row)
    right += (chances[row] > 0.5f) == (inside[row] > 0);
  printf("%d of %d points are classed rightly\n", right, (int)shape[0]);

  check(XGBoosterFree(booster));
  check(XGDMatrixFree(matrix));
  return EXIT_SUCCESS;
}
