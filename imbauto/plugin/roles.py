"""The names of the built-in candidates and plugins that the core uses as defaults."""

# Fitted in the main process when no trial finishes.
FALLBACK_CANDIDATE = "logistic"
# Each iteration of logistic regression costs rows times classes; naive Bayes needs one pass.
MANY_CLASS_FALLBACK_CANDIDATE = "naive_bayes"
# The report measures the model's gain against these candidates.
BASELINE_CANDIDATE = "lightgbm"
LINEAR_BASELINE_CANDIDATE = "logistic"
# The knowledge base scores each candidate alone, which hides how much these add to a blend. They
# are the greedy choices for blends of out-of-fold predictions on the corpus's `tune` datasets.
BLEND_CANDIDATES = (
    "generated+focused_encoded(cuts=4)",
    "extra_trees_coded",
    "generated+guided_net",
    "nystroem_logistic",
)
# Completes a candidate for a resampler or method that the knowledge base has not scored.
DEFAULT_LEARNER = "lightgbm_small"
# `imbauto plugins score` runs a resampler or method before each of these.
SCORING_LEARNERS = (DEFAULT_LEARNER, "focused_trees", "random_forest", "logistic")
DEFAULT_META_REGRESSOR = "regret_process"
# Scores rows for subsampling. Its leaves and levels hold many rows, since a model that memorises
# small levels would leak validation labels into the choice of rows.
PILOT_MODEL = (
    "lightgbm_small(cat_smooth=50,learning_rate=0.15,max_bin=63,min_child_samples=50,"
    "n_estimators=40,num_leaves=12)"
)
