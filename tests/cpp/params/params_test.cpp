#include "params/params.h"

#include <gtest/gtest.h>

#include <random>

#include "refusal.h"

namespace isoboost {
namespace {

std::string drain_warnings() {
  std::string text;
  while (const auto warning = take_warning()) text += *warning + '\n';
  return text;
}

Params parsed(const ParamList& list) { return with_params({}, list); }

class ParamTable : public testing::Test {
  void SetUp() override { discard_warnings(); }
  void TearDown() override { discard_warnings(); }
};

TEST_F(ParamTable, EachNameSetsItsOwnField) {
  const Params params = parsed({{"device", "gpu:2"},
                                {"n_jobs", "-1"},
                                {"fail_on_invalid_gpu_id", "True"},
                                {"random_state", "-9007199254740993"},
                                {"objective", "multi:softmax"},
                                {"disable_default_eval_metric", "true"},
                                {"base_score", "[0.25, -1]"},
                                {"boost_from_average", "False"},
                                {"num_class", "2"},
                                {"learning_rate", "2"},
                                {"min_split_loss", "3"},
                                {"reg_lambda", "4"},
                                {"reg_alpha", "5e0"},
                                {"min_child_weight", ".5"},
                                {"max_depth", "0"},
                                {"max_bin", "65535"},
                                {"max_cat_to_onehot", "7"},
                                {"max_cat_threshold", "8"},
                                {"max_cached_hist_node", "9"}});
  Params expected;
  expected.device = {DeviceChoice::kCuda, 2};
  expected.nthread = -1;
  expected.fail_on_invalid_gpu_id = true;
  expected.seed = -9007199254740993;
  expected.objective = "multi:softmax";
  expected.disable_default_eval_metric = true;
  expected.base_score = {0.25f, -1};
  expected.boost_from_average = false;
  expected.num_class = 2;
  expected.eta = 2;
  expected.gamma = 3;
  expected.lambda = 4;
  expected.alpha = 5;
  expected.min_child_weight = 0.5f;
  expected.max_depth = 0;
  expected.max_bin = 65535;
  expected.max_cat_to_onehot = 7;
  expected.max_cat_threshold = 8;
  expected.max_cached_hist_node = 9;
  expected.given = params.given;
  EXPECT_EQ(params, expected);
  EXPECT_EQ(drain_warnings(), "");
}

TEST_F(ParamTable, BadValuesNameTheParameterTheValueAndTheRule) {
  const char* const faults[][3] = {
      {"max_depth", "3.0", "an integer from 0"},
      {"max_depth", "4294967296", "an integer from 0 to 2147483647"},
      {"max_bin", "1", "an integer from 2 to 65535"},
      {"max_bin", "65536", "an integer from 2 to 65535"},
      {"learning_rate", "-0.1", "a finite number of at least 0"},
      {"eta", "nan", "a finite number"},
      {"eta", "0,3", "a finite number"},
      {"lambda", "1e60", "a finite number"},
      {"subsample", "1.5", "a finite number from 0 to 1"},
      {"base_score", "[1,inf]", "a finite number, or a list"},
      {"base_score", "[]", "a finite number, or a list"},
      {"seed", "", "a 64-bit integer"},
      {"verbosity", "4", "an integer from 0 to 3"},
      {"use_rmm", "yes", "0, 1, true or false"},
      {"grow_policy", "best", "one of 'depthwise', 'lossguide'"},
      {"device", "tpu", "'cpu'"},
  };
  for (const auto& fault : faults) {
    EXPECT_TRUE(is_refused(
        [&] {
          parsed({{fault[0], fault[1]}});
        },
        concat("'", fault[0], "' is '", fault[1], "', but must be ", fault[2])));
  }
}

TEST_F(ParamTable, TheDefaultsOfXgboostAreAcceptedInSilence) {
  const ParamList defaults = {{"verbosity", "1"},
                              {"use_rmm", "false"},
                              {"use_cuda_async_pool", "false"},
                              {"booster", "gbtree"},
                              {"seed_per_iteration", "0"},
                              {"validate_parameters", "1"},
                              {"num_target", "1"},
                              {"multi_strategy", "one_output_per_tree"},
                              {"max_delta_step", "0.0"},
                              {"max_leaves", "0"},
                              {"grow_policy", "depthwise"},
                              {"num_parallel_tree", "1"},
                              {"subsample", "1.0"},
                              {"sampling_method", "uniform"},
                              {"colsample_bytree", "1"},
                              {"colsample_bylevel", "1"},
                              {"colsample_bynode", "1"},
                              {"tree_method", "auto"},
                              {"updater", "grow_quantile_histmaker"},
                              {"process_type", "default"},
                              {"refresh_leaf", "True"},
                              {"sparse_threshold", "0.2"},
                              {"debug_synchronize", "0"},
                              {"monotone_constraints", "()"},
                              {"monotone_constraints", "(0, 0)"},
                              {"interaction_constraints", ""},
                              {"interaction_constraints", "[]"},
                              {"rate_drop", "0"},
                              {"skip_drop", "0"},
                              {"one_drop", "0"},
                              {"sample_type", "uniform"},
                              {"normalize_type", "tree"},
                              {"huber_slope", "1"},
                              {"tweedie_variance_power", "1.5"},
                              {"aft_loss_distribution", "normal"},
                              {"aft_loss_distribution_scale", "1"},
                              {"lambdarank_pair_method", "topk"},
                              {"lambdarank_num_pair_per_sample", "32"},
                              {"lambdarank_normalization", "1"},
                              {"lambdarank_score_normalization", "1"},
                              {"lambdarank_unbiased", "0"},
                              {"lambdarank_bias_norm", "1"},
                              {"ndcg_exp_gain", "1"},
                              {"feature_selector", "cyclic"},
                              {"tolerance", "0"},
                              {"top_k", "0"}};
  EXPECT_NO_THROW(parsed(defaults));
  EXPECT_EQ(drain_warnings(), "");
}

TEST_F(ParamTable, ALinearModelHasDefaultsOfItsOwn) {
  const Params linear = parsed({{"booster", "gblinear"}});
  EXPECT_EQ(linear.eta, 0.5f);
  EXPECT_EQ(linear.lambda, 0);
  EXPECT_EQ(parsed({{"eta", "0.3"}, {"booster", "gblinear"}}).eta, 0.3f);
  EXPECT_EQ(with_params(linear, {{"booster", "gbtree"}}).lambda, 1);
}

TEST_F(ParamTable, TwoNamesMustAgreeWithinOneList) {
  const char* const pairs[][2] = {{"learning_rate", "eta"},
                                  {"min_split_loss", "gamma"},
                                  {"reg_lambda", "lambda"},
                                  {"reg_alpha", "alpha"},
                                  {"seed", "random_state"}};
  for (const auto& names : pairs) {
    const Params expected = parsed({{names[0], "2"}});
    EXPECT_EQ(parsed({{names[0], "2"}, {names[1], "2"}}), expected);
    EXPECT_EQ(with_params(parsed({{names[0], "3"}}), {{names[1], "2"}}), expected);
    EXPECT_TRUE(is_refused([&] { parsed({{names[0], "2"}, {names[1], "3"}}); }, "two names"));
  }
}

TEST_F(ParamTable, NthreadWinsInEitherOrder) {
  EXPECT_EQ(parsed({{"nthread", "2"}, {"n_jobs", "3"}}), parsed({{"nthread", "2"}}));
  EXPECT_EQ(parsed({{"n_jobs", "3"}, {"nthread", "2"}}), parsed({{"nthread", "2"}}));
}

TEST_F(ParamTable, MetricsAddToEarlierOnes) {
  Params params =
      parsed({{"eval_metric", "a"}, {"eta", "1"}, {"eval_metric", "b"}, {"eval_metric", "a"}});
  params = with_params(params, {{"learning_rate", "2.0"}});
  EXPECT_EQ(params.eval_metric, (std::vector<std::string>{"a", "b"}));
  params = with_params(params, {{"eval_metric", "c"}, {"eval_metric", "a"}});
  EXPECT_EQ(params.eval_metric, (std::vector<std::string>{"a", "b", "c"}));
  EXPECT_EQ(params.given,
            (ParamList{
                {"eval_metric", "a"}, {"eval_metric", "b"}, {"eval_metric", "c"}, {"eta", "2.0"}}));
}

TEST_F(ParamTable, OldSpellingsWarnAndChooseTheDevice) {
  const std::pair<ParamList, DeviceChoice> cases[] = {
      {{{"tree_method", "exact"}}, {}},
      {{{"tree_method", "approx"}}, {}},
      {{{"tree_method", "gpu_hist"}}, {DeviceChoice::kCuda}},
      {{{"gpu_id", "-1"}}, {DeviceChoice::kCpu}},
      {{{"gpu_id", "1"}, {"tree_method", "gpu_hist"}}, {DeviceChoice::kCuda, 1}},
      {{{"tree_method", "gpu_hist"}, {"gpu_id", "-1"}}, {DeviceChoice::kCuda}},
      {{{"device", "cuda:2"}, {"gpu_id", "1"}}, {DeviceChoice::kCuda, 2}},
  };
  for (const auto& [list, device] : cases) {
    EXPECT_EQ(parsed(list).device, device);
    EXPECT_NE(drain_warnings(), "");
  }
}

TEST_F(ParamTable, UnknownNamesAreRefusedAndRetiredOnesWarn) {
  EXPECT_TRUE(is_refused([&] { parsed({{"predictor", "x"}, {"max_dept", "3"}}); }, "'max_depth'"));
  EXPECT_EQ(parsed({{"predictor", "x"}}), Params());
  EXPECT_EQ(drain_warnings(), "Parameter 'predictor' has no effect and is not used.\n");
  with_params(parsed({{"x", "3"}, {"validate_parameters", "0"}}), {{"y", "3"}});
  EXPECT_EQ(drain_warnings(), "");
}

TEST_F(ParamTable, DevicesParse) {
  EXPECT_EQ(parse_device("cpu"), DeviceChoice{DeviceChoice::kCpu});
  EXPECT_EQ(parse_device("auto"), DeviceChoice{DeviceChoice::kAuto});
  EXPECT_EQ(parse_device("gpu"), DeviceChoice{DeviceChoice::kCuda});
  EXPECT_EQ(parse_device("cuda:13"), (DeviceChoice{DeviceChoice::kCuda, 13}));
  EXPECT_EQ(parse_device("cuda:2,0,2"), (DeviceChoice{DeviceChoice::kCuda, 2, {2, 0, 2}}));
  EXPECT_EQ(parse_device("cpu:0,0"), (DeviceChoice{DeviceChoice::kCpu, -1, {0, 0}}));
  EXPECT_TRUE(parse_device("cuda:all").all_gpus);
  for (const char* text : {"", "CUDA", "cuda:", "cuda:-1", "cuda:1x", "cuda:,", "cuda:4294967296",
                           "cuda:0,", "cuda:0,,1", "cuda:0,all", "cpu:0", "cpu:0,1", "cpu:all"}) {
    EXPECT_TRUE(is_refused([&] { parse_device(text); }, "'device'")) << text;
  }
}

TEST_F(ParamTable, ReplayingWhatWasGivenGivesTheSameParams) {
  const ParamList pool = {{"eta", "0.1"},
                          {"learning_rate", "0.10"},
                          {"nthread", "1"},
                          {"n_jobs", "2"},
                          {"device", "cpu"},
                          {"device", "cuda:3"},
                          {"gpu_id", "1"},
                          {"gpu_id", "-1"},
                          {"tree_method", "gpu_hist"},
                          {"tree_method", "hist"},
                          {"tree_method", "exact"},
                          {"eval_metric", "mae"},
                          {"eval_metric", "rmse"},
                          {"max_bin", "9"},
                          {"base_score", "0.5"},
                          {"validate_parameters", "0"},
                          {"silent", "1"}};
  std::mt19937 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    Params params;
    for (int call = 0; call < 4; ++call) {
      ParamList list(random() % 5);
      for (auto& entry : list) entry = pool[random() % pool.size()];
      params = with_params(params, list);
      drain_warnings();
      ASSERT_EQ(parsed(params.given), params);
      ASSERT_EQ(drain_warnings(), "");
    }
  }
}

}  // namespace
}  // namespace isoboost
