/* The functions of XGBoost 3.5's C API, as libisoboost provides them. docs/xgboost-c-api.md lists
 * what differs from XGBoost.
 *
 * A function returns 0, or -1 with the cause in XGBGetLastError(). Text is UTF-8. A `config` is a
 * JSON object. An array that is passed as text is NumPy's __array_interface__, or the
 * __cuda_array_interface__, as a JSON object.
 *
 * Returned text and arrays belong to the library. Each lasts until its handle is freed, or the same
 * thread asks that handle for another result of its kind. A matrix's fields last until it is
 * changed or freed. */
#ifndef ISOBOOST_XGBOOST_C_API_H_
#define ISOBOOST_XGBOOST_C_API_H_

#include <stddef.h>
#include <stdint.h>
#include <stdio.h> /* programs written for XGBoost's header count on it */

#include "../isoboost.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t bst_ulong;
typedef void* DMatrixHandle;
typedef void* BoosterHandle;
typedef void* CategoriesHandle;
typedef void* TrackerHandle;
typedef void* DataIterHandle; /* the caller's own */
typedef void* DataHolderHandle;

/* ---- The library. Errors, settings and the log callback are the calling thread's. ---- */

/* The release of XGBoost whose API this is. Any of the three may be NULL. */
ISOBOOST_API void XGBoostVersion(int* major, int* minor, int* patch);
/* A JSON object with XGBoost's USE_* flags, and our release as "isoboost". */
ISOBOOST_API int XGBuildInfo(const char** json);
ISOBOOST_API const char* XGBGetLastError(void);
/* Always -1. */
ISOBOOST_API int XGBGetLastErrorCode(void);
/* Warnings go to `callback` or, if it is NULL, to the standard error stream. */
ISOBOOST_API int XGBRegisterLogCallback(void (*callback)(const char*));
/* Any of "verbosity", "nthread", "use_rmm" and "use_cuda_async_pool". */
ISOBOOST_API int XGBSetGlobalConfig(const char* config);
ISOBOOST_API int XGBGetGlobalConfig(const char** json);

/* ---- Matrices. Unless it says otherwise, `config` may have "missing" and "nthread". ---- */

ISOBOOST_API int XGDMatrixCreateFromDense(const char* data, const char* config, DMatrixHandle* out);
ISOBOOST_API int XGDMatrixCreateFromCudaArrayInterface(const char* data, const char* config,
                                                       DMatrixHandle* out);
/* `values` is row-major. */
ISOBOOST_API int XGDMatrixCreateFromMat(const float* values, bst_ulong rows, bst_ulong columns,
                                        float missing, DMatrixHandle* out);
ISOBOOST_API int XGDMatrixCreateFromMat_omp(const float* values, bst_ulong rows, bst_ulong columns,
                                            float missing, DMatrixHandle* out, int threads);
/* A count of 0 `columns` or `rows` means one more than the greatest index. */
ISOBOOST_API int XGDMatrixCreateFromCSR(const char* indptr, const char* indices, const char* values,
                                        bst_ulong columns, const char* config, DMatrixHandle* out);
ISOBOOST_API int XGDMatrixCreateFromCSC(const char* indptr, const char* indices, const char* values,
                                        bst_ulong rows, const char* config, DMatrixHandle* out);
/* `data` is a JSON list of columns. Each is an array, which may have Arrow's validity bits as its
 * "mask", or a pair [categories, codes]. Categories are an array of integers, or Arrow strings as
 * {"offsets": array, "values": array}. */
ISOBOOST_API int XGDMatrixCreateFromColumnar(const char* data, const char* config,
                                             DMatrixHandle* out);
ISOBOOST_API int XGDMatrixCreateFromCudaColumnar(const char* data, const char* config,
                                                 DMatrixHandle* out);
/* `config` has "uri": a saved matrix's path, or a text file's with "?format=libsvm" or
 * "?format=csv". */
ISOBOOST_API int XGDMatrixCreateFromURI(const char* config, DMatrixHandle* out);

ISOBOOST_API int XGDMatrixSliceDMatrix(DMatrixHandle matrix, const int* rows, bst_ulong count,
                                       DMatrixHandle* out);
ISOBOOST_API int XGDMatrixSliceDMatrixEx(DMatrixHandle matrix, const int* rows, bst_ulong count,
                                         DMatrixHandle* out, int allow_groups);
/* Frees a proxy too. */
ISOBOOST_API int XGDMatrixFree(DMatrixHandle matrix);
/* In isoboost's own format. */
ISOBOOST_API int XGDMatrixSaveBinary(DMatrixHandle matrix, const char* path, int silent);

ISOBOOST_API int XGDMatrixNumRow(DMatrixHandle matrix, bst_ulong* out);
ISOBOOST_API int XGDMatrixNumCol(DMatrixHandle matrix, bst_ulong* out);
ISOBOOST_API int XGDMatrixNumNonMissing(DMatrixHandle matrix, bst_ulong* out);
/* Always 0, which means by row. */
ISOBOOST_API int XGDMatrixDataSplitMode(DMatrixHandle matrix, bst_ulong* out);
/* Fills the caller's arrays: one more offset than the rows, and an index and a value for each entry
 * that is not missing. `config` is not read. */
ISOBOOST_API int XGDMatrixGetDataAsCSR(DMatrixHandle matrix, const char* config, bst_ulong* indptr,
                                       unsigned* indices, float* values);
/* Two arrays: where each column's bounds start, and the bounds. `config` is not read. */
ISOBOOST_API int XGDMatrixGetQuantileCut(DMatrixHandle matrix, const char* config,
                                         const char** indptr, const char** bounds);

/* The fields are those of isoboost_matrix_set_field. All of these copy the values. */
ISOBOOST_API int XGDMatrixSetInfoFromInterface(DMatrixHandle matrix, const char* field,
                                               const char* data);
ISOBOOST_API int XGDMatrixSetFloatInfo(DMatrixHandle matrix, const char* field, const float* values,
                                       bst_ulong count);
ISOBOOST_API int XGDMatrixSetUIntInfo(DMatrixHandle matrix, const char* field,
                                      const unsigned* values, bst_ulong count);
/* `type` is 1 for float, 2 for double, 3 for uint32_t and 4 for uint64_t. */
ISOBOOST_API int XGDMatrixSetDenseInfo(DMatrixHandle matrix, const char* field, const void* values,
                                       bst_ulong count, int type);
/* Queries are read as the unsigned fields "group_ptr" and "qid". */
ISOBOOST_API int XGDMatrixGetInfoRef(DMatrixHandle matrix, const char* field, const char** array);
ISOBOOST_API int XGDMatrixGetFloatInfo(DMatrixHandle matrix, const char* field, bst_ulong* count,
                                       const float** values);
ISOBOOST_API int XGDMatrixGetUIntInfo(DMatrixHandle matrix, const char* field, bst_ulong* count,
                                      const unsigned** values);
/* `field` is "feature_name" or "feature_type". A `count` of 0 clears it. */
ISOBOOST_API int XGDMatrixSetStrFeatureInfo(DMatrixHandle matrix, const char* field,
                                            const char** texts, bst_ulong count);
ISOBOOST_API int XGDMatrixGetStrFeatureInfo(DMatrixHandle matrix, const char* field,
                                            bst_ulong* count, const char*** texts);

/* ---- Categories. `out` and `json` get NULL if no column has any. `json` lists null or the
 * categories for each column, and lasts until `out` is freed. `config` is not read. ---- */

ISOBOOST_API int XGDMatrixGetCategories(DMatrixHandle matrix, const char* config,
                                        CategoriesHandle* out);
ISOBOOST_API int XGDMatrixGetCategoriesExportToArrow(DMatrixHandle matrix, const char* config,
                                                     CategoriesHandle* out, const char** json);
ISOBOOST_API int XGBoosterGetCategories(BoosterHandle booster, const char* config,
                                        CategoriesHandle* out);
ISOBOOST_API int XGBoosterGetCategoriesExportToArrow(BoosterHandle booster, const char* config,
                                                     CategoriesHandle* out, const char** json);
ISOBOOST_API int XGBCategoriesFree(CategoriesHandle categories);

/* ---- Batches. ---- */

/* Gives the proxy a batch's data and fields and returns 1, or returns 0 at the end, or -1 to fail.
 * The data must last until the next callback. The batches are read several times. */
typedef int XGDMatrixCallbackNext(DataIterHandle iterator);
typedef void DataIterResetCallback(DataIterHandle iterator);

/* A proxy takes fields, names and types as a matrix does. It is for one thread at a time. */
ISOBOOST_API int XGProxyDMatrixCreate(DMatrixHandle* out);
ISOBOOST_API int XGProxyDMatrixSetDataDense(DMatrixHandle proxy, const char* data);
ISOBOOST_API int XGProxyDMatrixSetDataCudaArrayInterface(DMatrixHandle proxy, const char* data);
ISOBOOST_API int XGProxyDMatrixSetDataColumnar(DMatrixHandle proxy, const char* data);
ISOBOOST_API int XGProxyDMatrixSetDataCudaColumnar(DMatrixHandle proxy, const char* data);
ISOBOOST_API int XGProxyDMatrixSetDataCSR(DMatrixHandle proxy, const char* indptr,
                                          const char* indices, const char* values,
                                          bst_ulong columns);

/* Keeps floats, in a cache file if `config` has a "cache_prefix". */
ISOBOOST_API int XGDMatrixCreateFromCallback(DataIterHandle iterator, DMatrixHandle proxy,
                                             DataIterResetCallback* reset,
                                             XGDMatrixCallbackNext* next, const char* config,
                                             DMatrixHandle* out);
/* Keeps bins. `reference` is NULL or a matrix that lends its cuts. `config` may have "max_bin". */
ISOBOOST_API int XGQuantileDMatrixCreateFromCallback(DataIterHandle iterator, DMatrixHandle proxy,
                                                     DMatrixHandle reference,
                                                     DataIterResetCallback* reset,
                                                     XGDMatrixCallbackNext* next,
                                                     const char* config, DMatrixHandle* out);
/* The same in external memory. `config` may also have "cache_prefix" and "on_host". */
ISOBOOST_API int XGExtMemQuantileDMatrixCreateFromCallback(DataIterHandle iterator,
                                                           DMatrixHandle proxy,
                                                           DMatrixHandle reference,
                                                           DataIterResetCallback* reset,
                                                           XGDMatrixCallbackNext* next,
                                                           const char* config, DMatrixHandle* out);

/* Compressed rows: row r has the entries from offset[r] up to offset[r + 1]. */
typedef struct {
  size_t size; /* the number of rows */
  size_t columns;
#ifdef __APPLE__
  long* offset; /* Java's jlong there */
#else
  int64_t* offset;
#endif
  float* label; /* may be NULL, as may `weight` */
  float* weight;
  int* index;
  float* value;
} XGBoostBatchCSR;

typedef int XGBCallbackSetData(DataHolderHandle holder, XGBoostBatchCSR batch);
/* Calls set(holder, batch) and returns 1, or returns 0 at the end. */
typedef int XGBCallbackDataIterNext(DataIterHandle iterator, XGBCallbackSetData* set,
                                    DataHolderHandle holder);

/* Reads the batches once, into memory. `cache_prefix` must be NULL or empty. */
ISOBOOST_API int XGDMatrixCreateFromDataIter(DataIterHandle iterator, XGBCallbackDataIterNext* next,
                                             const char* cache_prefix, float missing,
                                             DMatrixHandle* out);

/* ---- Boosters. A model counts its own rounds, so `iteration` only labels an evaluation. ---- */

ISOBOOST_API int XGBoosterCreate(const DMatrixHandle matrices[], bst_ulong count,
                                 BoosterHandle* out);
ISOBOOST_API int XGBoosterFree(BoosterHandle booster);
/* Frees the memory kept for training and evaluation, and this thread's last prediction. */
ISOBOOST_API int XGBoosterReset(BoosterHandle booster);
/* An `end` of 0 means through the last round. Returns -2 if the rounds are not all in the model. */
ISOBOOST_API int XGBoosterSlice(BoosterHandle booster, int begin, int end, int step,
                                BoosterHandle* out);
ISOBOOST_API int XGBoosterBoostedRounds(BoosterHandle booster, int* out);
ISOBOOST_API int XGBoosterGetNumFeature(BoosterHandle booster, bst_ulong* out);

ISOBOOST_API int XGBoosterSetParam(BoosterHandle booster, const char* name, const char* value);
/* `config` is {"params": [[name, value], ...]}, all strings. Sets all or, on failure, none. */
ISOBOOST_API int XGBoosterSetParams(BoosterHandle booster, const char* config);

ISOBOOST_API int XGBoosterUpdateOneIter(BoosterHandle booster, int iteration, DMatrixHandle train);
/* Adds a round from two arrays of rows by outputs, in either memory. */
ISOBOOST_API int XGBoosterTrainOneIter(BoosterHandle booster, DMatrixHandle train, int iteration,
                                       const char* grad, const char* hess);
/* The same from `count` row-major values of each. */
ISOBOOST_API int XGBoosterBoostOneIter(BoosterHandle booster, DMatrixHandle train, float* grad,
                                       float* hess, bst_ulong count);
/* A line of "[iteration]" and each "name-metric:value", separated by tabs. */
ISOBOOST_API int XGBoosterEvalOneIter(BoosterHandle booster, int iteration,
                                      DMatrixHandle matrices[], const char* names[],
                                      bst_ulong count, const char** line);

/* `config` has "type": 0 for values, 1 for margins, 2 for SHAP values, 4 for their interactions, 3
 * and 5 for approximations of those, or 6 for leaves. It may have "training", "iteration_begin",
 * "iteration_end" and "strict_shape". `values` is row-major. */
ISOBOOST_API int XGBoosterPredictFromDMatrix(BoosterHandle booster, DMatrixHandle matrix,
                                             const char* config, const bst_ulong** shape,
                                             bst_ulong* dimensions, const float** values);
/* The same without a matrix. `config` may also have "missing", and `proxy` is NULL or holds a
 * "base_margin". The last two give `values` on the GPU of the data. */
ISOBOOST_API int XGBoosterPredictFromDense(BoosterHandle booster, const char* data,
                                           const char* config, DMatrixHandle proxy,
                                           const bst_ulong** shape, bst_ulong* dimensions,
                                           const float** values);
ISOBOOST_API int XGBoosterPredictFromColumnar(BoosterHandle booster, const char* data,
                                              const char* config, DMatrixHandle proxy,
                                              const bst_ulong** shape, bst_ulong* dimensions,
                                              const float** values);
ISOBOOST_API int XGBoosterPredictFromCSR(BoosterHandle booster, const char* indptr,
                                         const char* indices, const char* data, bst_ulong columns,
                                         const char* config, DMatrixHandle proxy,
                                         const bst_ulong** shape, bst_ulong* dimensions,
                                         const float** values);
ISOBOOST_API int XGBoosterPredictFromCudaArray(BoosterHandle booster, const char* data,
                                               const char* config, DMatrixHandle proxy,
                                               const bst_ulong** shape, bst_ulong* dimensions,
                                               const float** values);
ISOBOOST_API int XGBoosterPredictFromCudaColumnar(BoosterHandle booster, const char* data,
                                                  const char* config, DMatrixHandle proxy,
                                                  const bst_ulong** shape, bst_ulong* dimensions,
                                                  const float** values);

/* A path that ends in ".json" gets JSON, and any other UBJSON. On failure an old file stays. */
ISOBOOST_API int XGBoosterSaveModel(BoosterHandle booster, const char* path);
ISOBOOST_API int XGBoosterLoadModel(BoosterHandle booster, const char* path);
/* `config` has "format": "json" or "ubj". */
ISOBOOST_API int XGBoosterSaveModelToBuffer(BoosterHandle booster, const char* config,
                                            bst_ulong* size, const char** bytes);
ISOBOOST_API int XGBoosterLoadModelFromBuffer(BoosterHandle booster, const void* bytes,
                                              bst_ulong size);
ISOBOOST_API int XGBoosterSaveJsonConfig(BoosterHandle booster, bst_ulong* size, const char** json);
ISOBOOST_API int XGBoosterLoadJsonConfig(BoosterHandle booster, const char* config);
/* The model and the parameters together. */
ISOBOOST_API int XGBoosterSerializeToBuffer(BoosterHandle booster, bst_ulong* size,
                                            const char** bytes);
ISOBOOST_API int XGBoosterUnserializeFromBuffer(BoosterHandle booster, const void* bytes,
                                                bst_ulong size);

/* `found` gets 0, and `value` NULL, if there is no such attribute. */
ISOBOOST_API int XGBoosterGetAttr(BoosterHandle booster, const char* name, const char** value,
                                  int* found);
/* A NULL value erases. */
ISOBOOST_API int XGBoosterSetAttr(BoosterHandle booster, const char* name, const char* value);
ISOBOOST_API int XGBoosterGetAttrNames(BoosterHandle booster, bst_ulong* count,
                                       const char*** names);
ISOBOOST_API int XGBoosterSetStrFeatureInfo(BoosterHandle booster, const char* field,
                                            const char** texts, bst_ulong count);
ISOBOOST_API int XGBoosterGetStrFeatureInfo(BoosterHandle booster, const char* field,
                                            bst_ulong* count, const char*** texts);

/* A text for each tree. `feature_map` is a path or empty. `format` is as for
 * isoboost_booster_dump, and "text" where there is none. */
ISOBOOST_API int XGBoosterDumpModel(BoosterHandle booster, const char* feature_map, int with_stats,
                                    bst_ulong* count, const char*** trees);
ISOBOOST_API int XGBoosterDumpModelEx(BoosterHandle booster, const char* feature_map,
                                      int with_stats, const char* format, bst_ulong* count,
                                      const char*** trees);
ISOBOOST_API int XGBoosterDumpModelWithFeatures(BoosterHandle booster, int features,
                                                const char** names, const char** types,
                                                int with_stats, bst_ulong* count,
                                                const char*** trees);
ISOBOOST_API int XGBoosterDumpModelExWithFeatures(BoosterHandle booster, int features,
                                                  const char** names, const char** types,
                                                  int with_stats, const char* format,
                                                  bst_ulong* count, const char*** trees);
/* `config` has "importance_type", and may have "feature_map" or "feature_names". */
ISOBOOST_API int XGBoosterFeatureScore(BoosterHandle booster, const char* config, bst_ulong* count,
                                       const char*** names, bst_ulong* dimensions,
                                       const bst_ulong** shape, const float** scores);

/* ---- Workers. There is no tracker, so its functions fail, and a process is the only worker of its
 * communicator. ---- */

ISOBOOST_API int XGTrackerCreate(const char* config, TrackerHandle* out);
ISOBOOST_API int XGTrackerWorkerArgs(TrackerHandle tracker, const char** json);
ISOBOOST_API int XGTrackerRun(TrackerHandle tracker, const char* config);
ISOBOOST_API int XGTrackerWaitFor(TrackerHandle tracker, const char* config);
ISOBOOST_API int XGTrackerFree(TrackerHandle tracker);

/* Fails if `config` names a tracker or a server. */
ISOBOOST_API int XGCommunicatorInit(const char* config);
ISOBOOST_API int XGCommunicatorFinalize(void);
/* These three return their answers: 0, 1 and 0. */
ISOBOOST_API int XGCommunicatorGetRank(void);
ISOBOOST_API int XGCommunicatorGetWorldSize(void);
ISOBOOST_API int XGCommunicatorIsDistributed(void);
ISOBOOST_API int XGCommunicatorPrint(const char* message);
ISOBOOST_API int XGCommunicatorGetProcessorName(const char** name);
ISOBOOST_API int XGCommunicatorBroadcast(void* data, size_t size, int root);
ISOBOOST_API int XGCommunicatorAllreduce(void* data, size_t count, int type, int operation);
ISOBOOST_API int XGCommunicatorAllgather(void* data, size_t size);
ISOBOOST_API int XGCommunicatorSignalError(void);

#ifdef __cplusplus
}
#endif

#endif /* ISOBOOST_XGBOOST_C_API_H_ */
