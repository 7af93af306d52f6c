package executor

import (
	"testing"
	"time"

	"sluice/internal/protocol"
)

func TestAsksToExitOnlyWithoutAttempts(t *testing.T) {
	c := startExecutor(t, func(o *Options) { o.IdleExit = 50 * time.Millisecond })
	c.submit(blocks)
	c.until("it is idle", func() bool { return c.answer(reply{}).Idle })
	c.run(c.assign(protocol.Map), reply{}, inPhase(protocol.PhaseRunning))
	for began := time.Now(); time.Since(began) < 2*c.executor.options.IdleExit; {
		if c.answer(reply{}).Idle {
			t.Fatal("it is idle while an attempt runs")
		}
	}
	c.until("it is idle again", func() bool { return c.exchange(func(protocol.Heartbeat) reply { return reply{} }).Idle })
	select {
	case <-c.executor.Drained():
		t.Error("it exits before the coordinator has agreed")
	default:
	}
}

func TestWithoutACoordinatorOnlyAnExecutorThatHoldsNothingExits(t *testing.T) {
	longAgo := time.Now().Add(-time.Hour)
	held := map[protocol.StageID]*stageState{{Job: "j", Round: 1}: {}}
	for name, test := range map[string]struct {
		executor  *Executor
		lastReply time.Time
		exits     bool
	}{
		"holding nothing":     {&Executor{options: Options{IdleExit: time.Second}}, longAgo, true},
		"during a failover":   {&Executor{options: Options{IdleExit: time.Nanosecond}}, time.Now().Add(-time.Millisecond), false},
		"with map output":     {&Executor{options: Options{IdleExit: time.Second}, stages: held}, longAgo, false},
		"with shared folders": {&Executor{options: Options{IdleExit: time.Second, SharesFolders: true}}, longAgo, false},
		"without the option":  {&Executor{}, longAgo, false},
	} {
		test.executor.lastBusy = longAgo
		if test.executor.isAbandoned(test.lastReply) != test.exits {
			t.Errorf("%s: exits is not %v", name, test.exits)
		}
	}
}
