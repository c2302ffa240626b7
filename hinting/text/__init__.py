"""English text processing: sentence segmentation, function words, lemmas and WordNet."""
