"""The routed family: a time-varying read-out that handles repeated words."""
