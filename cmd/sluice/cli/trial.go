package cli

import (
	"context"

	"sluice/cmd/sluice/local"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

// Machine gives the settings, once they are resolved, for work on this machine that is not a job's run.
func (s *Settings) Machine() local.Options {
	secretFiles, _ := s.SecretFiles() // The settings have been resolved without an error.
	return local.Options{Slots: s.Slots, Memory: s.Memory, Scratch: s.Scratch, SecretFiles: secretFiles, Virtualenvs: VirtualenvFolder()}.WithDefaults()
}

// PlannedSlots is the number of slots for which a run would now cut its tasks, unless --slots asks
// about another.
func (s *Settings) PlannedSlots(ctx context.Context) (slots int, err error) {
	if s.Cluster == "" || s.typed["slots"] {
		return s.Machine().Slots, nil
	}
	ctx, catalog, closeIt, err := s.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer closeIt()
	nodes, err := catalog.Nodes(ctx)
	for _, node := range nodes {
		if node.State == protocol.Live {
			slots += node.Slots
		}
	}
	if err == nil && slots == 0 {
		none := fault.New(fault.Refused, "the cluster has no live executor, and its slots decide the tasks")
		none.Next = "start one, or pass --slots N"
		return 0, none
	}
	return slots, err
}
