"""Describe a meta-feature's key as a noun phrase."""

from collections.abc import Iterator, Mapping

from imbauto.plugin.specs import MeasureSpec

SIZE_DESCRIPTIONS = {
    "rows": "number of rows",
    "columns": "number of features",
    "classes": "number of classes",
    "minority_rows": "number of minority rows",
    "majority_rows": "number of majority rows",
    "minority_share": "fraction of minority rows",
    "imbalance_ratio": "imbalance ratio",
    "rows_per_column": "number of rows per feature",
    "minority_rows_per_column": "number of minority rows per feature",
    "categorical_share": "fraction of categorical features",
    "gap_share": "fraction of missing values",
}
DESCRIPTIONS = {
    "general.binary_share": "fraction of binary features",
    "general.discrete_share": "fraction of numeric features with few values",
    "general.distinct_share": "fraction of distinct values in a feature",
    "general.sparsity": "sparsity",
    "general.most_levels": "largest number of levels in a category",
    "general.levels_per_column": "number of category levels per feature",
    "general.gappy_share": "fraction of features with missing values",
    "general.repeated_share": "fraction of duplicate rows",
    "general.minority_repeated_share": "fraction of duplicate minority rows",
    "general.minority_contradicted_share": "fraction of minority rows that equal a majority row",
    "statistical.outlier_share": "fraction of outliers",
    "statistical.correlated_share": "fraction of strongly correlated feature pairs",
    "statistical.first_component": "variance in the first principal component",
    "statistical.components_for_95": "fraction of principal components for 95% of the variance",
    "statistical.effective_dimensions": "effective number of dimensions",
    "information.class_entropy": "entropy of the labels",
    "information.class_balance": "balance of the classes",
    "information.log_equivalent_columns": "number of features needed to determine the label",
    "information.log_noise_ratio": "noise-to-signal ratio",
    "information.best_column_share": "best feature's fraction of the information about the label",
    "model.leaves_per_row": "number of decision tree leaves per row",
    "model.leaves_per_minority_row": "number of decision tree leaves per minority row",
    "model.leaves_per_majority_row": "number of decision tree leaves per majority row",
    "model.minority_in_small_leaves": "fraction of minority rows in a decision tree's small leaves",
    "model.largest_minority_leaf": "size of a decision tree's largest minority leaf",
    "model.largest_majority_leaf": "size of a decision tree's largest majority leaf",
    "model.minority_depth": "depth of the minority rows in a decision tree",
    "model.majority_depth": "depth of the majority rows in a decision tree",
    "model.used_columns_share": "fraction of features that a decision tree uses",
    "model.top_importance": "importance of a decision tree's best feature",
    "model.importance_concentration": "reliance of a decision tree on few features",
    "clustering.silhouette": "silhouette of the classes",
    "clustering.minority_silhouette": "silhouette of the minority class",
    "clustering.majority_silhouette": "silhouette of the majority class",
    "clustering.log_davies_bouldin": "spread of the classes relative to their distance",
    "clustering.log_dunn": "distance between the classes relative to their radius",
    "clustering.between_share": "fraction of the variance that lies between the classes",
    "clustering.log_radius_ratio": "radius of the minority class relative to the majority's",
    "landmarking.sample_enrichment": "over-representation of the minority in the profiled sample",
    "probing.best_auc": "best ROC AUC of any quick model",
    "probing.best_precision": "best average precision of any quick model",
    "probing.best_balance": "best G-mean of any quick model",
}
# Each of these has a key for every statistic in STATISTICS.
SUMMARISED_DESCRIPTIONS = {
    "statistical.log_skewness": "skewness of the features",
    "statistical.log_kurtosis": "kurtosis of the features",
    "statistical.correlation": "correlation between features",
    "statistical.mean_difference": "difference between the classes' means",
    "statistical.log_spread_ratio": "spread of the minority class relative to the majority's",
    "statistical.minority_in_range": "fraction of minority rows within the majority's range",
    "statistical.majority_in_range": "fraction of majority rows within the minority's range",
    "information.column_entropy": "entropy of the features",
    "information.explained": "information that a feature has about the label",
    "model.depth": "depth of a decision tree's leaves",
}
STATISTICS = {"min": "minimum", "mean": "mean", "max": "maximum", "sd": "variation in the"}
LANDMARKERS = {
    "best_column": "the best single feature",
    "median_column": "a typical single feature",
    "binned_bayes": "binned naive Bayes",
    "naive_bayes": "naive Bayes",
    "discriminant": "a linear discriminant",
    "neighbours": "nearest neighbours",
    "elite_neighbours": "nearest neighbours on the best features",
    "nearest": "the single nearest neighbour",
    "linear": "a linear model",
    "additive": "an additive model",
    "smooth": "a wide-kernel model",
    "sharp": "a narrow-kernel model",
    "forest": "a random forest",
    "extra_trees": "extra trees",
    "boosting": "boosted trees",
    "bayes": "naive Bayes",
    "logistic": "logistic regression",
    "shrunk": "strongly regularised logistic regression",
}
LANDMARKER_TEMPLATES = {
    "landmarking.{}_auc": "ROC AUC of {}",
    "landmarking.{}_minority_recall": "minority recall of {}",
    "landmarking.{}_majority_recall": "majority recall of {}",
    "landmarking.{}_over_discriminant": "advantage of {} over a linear discriminant",
    "probing.{}_auc_lead": "advantage of {} over other quick models",
    "probing.{}_precision_lead": "advantage of {} over other quick models",
    "probing.{}_balance_lead": "advantage of {} over other quick models",
}
MEASURE_TEMPLATES = {
    "overall.{}": "complexity measure {}",
    "per_class.{}_minority": "minority class's complexity measure {}",
    "per_class.{}_majority": "majority class's complexity measure {}",
    "per_class.{}_gmean": "class-balanced complexity measure {}",
}


def describe_meta_features(
    values: Mapping[str, float], measures: Mapping[str, MeasureSpec]
) -> dict[str, str]:
    """Return a phrase for each key of `values`. A plugin's key is described by its summary."""
    descriptions = dict(_generate_descriptions(measures))

    def describe_key(key: str) -> str:
        group, _, name = key.partition(".")
        if group == "size" and name in SIZE_DESCRIPTIONS:
            value = values[key]
            number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
            return f"{SIZE_DESCRIPTIONS[name]} ({number})"
        summary = _format_summary(measures[group]) if group in measures else f"({group})"
        return descriptions.get(key, f"{name.replace('_', ' ')} {summary}")

    return {key: describe_key(key) for key in values}


def _generate_descriptions(measures: Mapping[str, MeasureSpec]) -> Iterator[tuple[str, str]]:
    yield from DESCRIPTIONS.items()
    for key, description in SUMMARISED_DESCRIPTIONS.items():
        for suffix, statistic in STATISTICS.items():
            yield f"{key}_{suffix}", f"{statistic} {description}"
    measure_phrases = {name: f"{name} {_format_summary(spec)}" for name, spec in measures.items()}
    for templates, phrases in (
        (LANDMARKER_TEMPLATES, LANDMARKERS),
        (MEASURE_TEMPLATES, measure_phrases),
    ):
        for key, template in templates.items():
            for name, phrase in phrases.items():
                yield key.format(name), template.format(phrase)


def _format_summary(spec: MeasureSpec) -> str:
    return f'("{spec.summary.removesuffix(".")}")'
