"""Tests of conditional independence, which every wave method shares."""
