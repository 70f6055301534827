"""Screening, questionnaires and their answers."""
