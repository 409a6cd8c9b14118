"""Results out to other tools, and EvalPlus's verdicts in."""
