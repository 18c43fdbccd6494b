"""What users choose between in `risk` and `severity`. The command line imports this, so it imports nothing heavy."""

from typing import Literal

# "best" is the earliest of the fullest windows, which takes hindsight. "first" is the first adequate one.
WindowRule = Literal["first", "best"]
FeatureChoice = Literal["published", "select"]

SeverityModelName = Literal["network", "xgboost", "last-score"]
Objective = Literal["paper", "cal"]
DEFAULT_BACKBONE = "Qwen/Qwen2.5-0.5B"
SECOND_BACKBONE = "HuggingFaceTB/SmolLM2-135M-Instruct"  # where the default can't be had
NO_BACKBONE = "none"
