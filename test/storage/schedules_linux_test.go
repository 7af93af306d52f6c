package storage

import (
	"slices"
	"strings"
	"testing"

	"sluice/internal/protocol"
)

func TestAScheduleFollowsItsInputAndAnotherJobWaitsForIt(t *testing.T) {
	onEachStore(t, func(s *site) {
		if !strings.HasPrefix(s.place.Folder, "node://") {
			s.Coordinator("main").Start()
			s.Executor("a", "--slots", "1").Start()
			s.AwaitNode("a", protocol.Live)
		}
		schedule := func() protocol.Schedule {
			var all []protocol.Schedule
			s.Ask(&all, "schedule", "list")
			return all[0]
		}
		// A change may be noticed twice, and the second run is then skipped.
		awaitRun := func(states ...protocol.State) {
			s.Helper()
			s.Await("a run that has "+string(states[0]), func() bool {
				run := schedule().Last
				return run != nil && slices.Contains(states, run.State)
			})
		}
		wantParts := func(name, want string) {
			s.Helper()
			got, _ := s.parts(name)
			s.want(got, want)
		}
		s.job(`
			input        = "@/in/*.log"
			output       = "@/total"
			mapper       = "awk '/bad/ { exit 1 } 1'"
			reducer      = "builtin:sum"
			attempts     = 1
			min_interval = "100ms"
			schedule     = { on_input = true }`)
		s.Must("schedule", "add", "job.toml")
		s.Await("the schedule to miss its input", func() bool { return strings.Contains(schedule().WaitingFor, "matches nothing") })
		s.job(`
			input          = "@/total"
			output         = "@/copy"
			wait_for_input = "1h"`)
		waiting := strings.TrimSpace(s.Must("submit", "job.toml"))

		// A file is renamed into place, so that no run sees it half written.
		deliver := func(name, text string) {
			s.place.Put(s.T, "in/upload", text)
			if err := s.place.Store.Rename(s.place.Context, s.place.At("in/upload"), s.place.At("in/"+name)); err != nil {
				s.Fatal(err)
			}
		}
		deliver("1.log", "hits\t1\n")
		awaitRun(protocol.Succeeded, protocol.Skipped)
		s.Must("wait", waiting)
		wantParts("copy", "hits\t1\n")

		deliver("2.log", "bad\n")
		awaitRun(protocol.Failed)
		wantParts("total", "hits\t1\n")

		s.Must("schedule", "pause", "job")
		deliver("3.log", "hits\t2\n")
		if err := s.place.Store.Remove(s.place.Context, s.place.At("in/2.log")); err != nil {
			s.Fatal(err)
		}
		s.Must("schedule", "resume", "job")
		awaitRun(protocol.Succeeded, protocol.Skipped)
		wantParts("total", "hits\t3\n")
	})
}
