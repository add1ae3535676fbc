"""PLINK's .bed and .pgen sets, VCF and BCF. A column counts the alternative allele."""
