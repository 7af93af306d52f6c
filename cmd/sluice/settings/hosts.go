package settings

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/fault"
)

// hostSettings are the flags of a run that, with --ssh or --slurm, are meant for each host.
var hostSettings = []string{"slots", "memory", "memory-for-tasks", "gpus", "label", "scratch", "cache-size", "log-level"}

// Launch notes that a flag such as --ssh makes this run start its own executors. Resolve then ignores a cluster that the
// environment or sluice.toml names, and refuses --cluster.
func (s *Settings) Launch(flag string) { s.launchFlag = flag }

func (s *Settings) dropClusterIfLaunching() error {
	if s.launchFlag == "" {
		return nil
	}
	isNamed := s.typed["cluster"] && s.Cluster != ""
	s.Cluster = ""
	if isNamed {
		return fault.New(fault.Refused, "%s starts its own executors, so it cannot go with --cluster", s.launchFlag)
	}
	return nil
}

// HostFlags returns the flags on the command line that are meant for each launched host, as --name=value. This machine's
// environment and sluice.toml describe only this machine.
func (s *Settings) HostFlags() []string { return slices.Clone(s.hostFlags) }

// ForHost returns the settings of a launched host: the given flags, over the host's own environment and sluice.toml.
func ForHost(flags []string) (*Settings, error) {
	s := &Settings{role: Runner | Executor, typed: map[string]bool{}}
	table := s.table(s.role)
	for _, flag := range flags {
		name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		index := slices.IndexFunc(table, func(s setting) bool { return s.name == name })
		if index < 0 {
			return nil, fmt.Errorf("there is no setting %s", flag)
		}
		if err := table[index].set(value); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		s.typed[name] = true
	}
	return s, s.Resolve()
}
