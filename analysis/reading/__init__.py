"""Checking transcripts, ratings, reflections and judge scores, from files or from DataFrames."""
