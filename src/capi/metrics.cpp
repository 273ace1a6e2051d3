#include "booster/placement.h"
#include "capi/boundary.h"
#include "data/input.h"
#include "metric/arrays.h"

using namespace isoboost;
using namespace isoboost::capi;

IsoStatus isoboost_evaluate_scores(const IsoScores* scores, const char* const* names,
                                   const char* const* values, int64_t count, const double** means,
                                   const double** per_query, int64_t* queries) {
  return guarded([&] {
    required(scores, "scores");
    required(means, "means");
    const Params params = with_params({}, read_params(names, values, count));
    const ScoreArrays arrays = {view_array(*required(scores->label, "label"), "label"),
                                view_array(*required(scores->score, "score"), "score"),
                                read_array(scores->weight, "weight"),
                                read_array(scores->group, "group"), read_array(scores->qid, "qid")};
    const auto backend = Placement().open(params, arrays.score.device);
    const ArrayMetrics& result =
        lend(evaluate_arrays(*backend, arrays, params, per_query != nullptr));
    backend->trim();
    *means = result.means.data();
    if (per_query) *per_query = result.per_query.data();
    if (queries) *queries = result.queries;
  });
}
