"""How the findings from half of the subjects fare in the other half."""
