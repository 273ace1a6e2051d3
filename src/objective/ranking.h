// The objectives rank:ndcg, rank:map and rank:pairwise. LambdaMartPlan computes their gradients.
#pragma once

#include "objective/objective.h"

namespace isoboost {

void ranking_gradients(PairWeight weight, const ScoredMatrix& rows, const Params& params,
                       const RoundState& state, Gradient* out);

ObjectiveRecord ranking_record(const Params& params);

// The k of the default metric; empty for whole queries.
std::string ranking_cutoff(const Params& params);

// Copies position biases into the model's record, unless there are none. Waits for the back end.
void record_biases(const Buffer<float>& biases, ObjectiveRecord& record);

}  // namespace isoboost
