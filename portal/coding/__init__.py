"""The pages of coding: the codebook, the study's coding page, and the page on which people label texts."""
