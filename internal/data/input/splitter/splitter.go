package splitter

import "sluice/internal/data/input"

type (
	Planner     = input.Earlier
	Cache       = input.Memory
	Explanation = input.Reasons
)

var (
	CheckInputs = input.Check
	Explain     = input.Why
	Weight      = input.Weight
)
