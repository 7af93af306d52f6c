package unpack

import "sluice/internal/data/input"

type Resources = input.Resources

var WithResources = input.WithResources
