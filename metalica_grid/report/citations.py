"""The works that the methods text cites, by the words with which it cites them."""

from collections.abc import Iterator

_WORKS = {
    "Bell and McCaffrey 2002": "Bias reduction in standard errors for linear regression with "
    "multi-stage samples. Survey Methodology",
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate: a practical and powerful "
    "approach to multiple testing. Journal of the Royal Statistical Society B",
    "Efron et al. 2001": "Empirical Bayes analysis of a microarray experiment. Journal of the "
    "American Statistical Association",
    "Holm 1979": "A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics",
    "Ignatiadis and Huber 2021": "Covariate powered cross-weighted multiple testing. Journal of "
    "the Royal Statistical Society B",
    "MacKinnon et al. 2002": "A comparison of methods to test mediation and other intervening "
    "variable effects. Psychological Methods",
    "Rasmussen and Williams 2006": "Gaussian Processes for Machine Learning. MIT Press",
    "Ruiz-Perez et al. 2024": "Unfolding and de-confounding: biologically meaningful causal "
    "inference from longitudinal multi-omic networks using METALICA. mSystems",
    "Storey 2002": "A direct approach to false discovery rates. Journal of the Royal Statistical "
    "Society B",
    "Zhou et al. 2022": "LinDA: linear models for differential abundance analysis of microbiome "
    "compositional data. Genome Biology",
}


def cited_in(text: str) -> Iterator[str]:
    return (f"{words}. {work}." for words, work in _WORKS.items() if words in text)
