"""From detector hits to track-finding firmware."""
