"""Drawing tidy tables as figures. Nothing here knows what a measure means."""
