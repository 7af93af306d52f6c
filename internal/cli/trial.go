package cli

import "sluice/internal/local"

// Machine gives the settings for work on this machine that is not a job's run.
func (e *Engine) Machine() (local.Options, error) {
	err := e.readEnvironment()
	return local.Options{Slots: e.Slots, Memory: e.Memory, Scratch: e.Scratch}.WithDefaults(), err
}
