"""The report page, the figures, and the sentences that sum a result up."""
