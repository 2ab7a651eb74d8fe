# Writes one made-up study as text, and as the objects that R users keep. Run it in this folder.
suppressMessages({library(phyloseq); library(SingleCellExperiment); library(Matrix)})
set.seed(1)
ids <- sprintf("S%02d", 1:30)
samples <- data.frame(
  subject = factor(rep(paste0("P", 1:5), each = 6)),
  date = as.Date("2024-01-01") + 7 * rep(0:5, 5),
  weight = replace(round(runif(30, 60, 80), 1), 4, NA),
  stools = replace(sample(1:4, 30, TRUE), 9, NA),
  row.names = ids
)
counts <- matrix(rnbinom(180, mu = 300, size = 1), 6, dimnames = list(paste0("ASV", 1:6), ids))
acids <- matrix(round(rlnorm(90), 4), 3, dimnames = list(c("acetate", "butyrate", "lactate"), ids))
taxonomy <- cbind(
  Kingdom = "Bacteria", Family = rep(c("Albaceae", "Brunaceae"), each = 3),
  Genus = c("Alba", "Alba", NA, "Bruna", "Cana", "Dura"), Species = c("prima", rep(NA, 5))
)
rownames(taxonomy) <- rownames(counts)
for (name in c("samples", "counts", "acids", "taxonomy")) write.table(get(name), paste0(name, ".tsv"), sep = "\t")

tree <- ape::rtree(6, tip.label = rownames(counts))
sequences <- Biostrings::DNAStringSet(setNames(strrep("ACGT", 1:6), rownames(counts)))
saveRDS(phyloseq(otu_table(counts, TRUE), sample_data(samples), tax_table(taxonomy), tree, sequences), "phyloseq.rds")
turned <- phyloseq(otu_table(t(counts), FALSE), sample_data(samples), tax_table(taxonomy))
save(turned, file = "phyloseq.RData", compress = "xz")

experiment <- SingleCellExperiment(
  list(relabundance = prop.table(counts, 2), counts = as(counts, "CsparseMatrix")),
  colData = samples, rowData = taxonomy,
  altExps = list(metabolites = SummarizedExperiment(list(concentration = acids)))
)
saveRDS(SummarizedExperiment(list(counts), colData = samples, rowData = taxonomy), "summarized.rds")
# TreeSummarizedExperiment is this class with slots for trees, so that one is declared like it.
setClass("TreeSummarizedExperiment", contains = "SingleCellExperiment", slots = c(rowTree = "list", referenceSeq = "ANY"))
saveRDS(new("TreeSummarizedExperiment", experiment, rowTree = list(phylo = tree), referenceSeq = sequences), "tree.rds")
saveRDS(samples, "samples.rds")
saveRDS(counts, "counts.rds")
saveRDS(list(counts, samples), "list.rds")
