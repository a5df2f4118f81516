"""The one ranking stage: scores, the rule, the mask and the top k."""
