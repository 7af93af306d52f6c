package scheduler

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the scenarios' expectations")

// TestScenarios runs the files in testdata. A line at the margin is a comment or a command, and the
// indented lines below a command are what it leads to. The commands are:
//
//	submit JOB [attempts=N] [timeout=D] [steps=a,b:a]    step b reads step a
//	    [aux=STEP] [max=N [until=COUNTER]] [folders]     the last step repeats, or writes folders
//	    [wait=D] [retry_wait=D] [input=LOCATION]
//	    [cpus=N] [memory=GIB] [gpus=N] [needs=LABEL] [max_running=N]    what the last step's maps need
//	why JOB | sent EXECUTOR                              why its steps wait; what its attempts were told
//	expect more|none                                     whether more executors will join
//	missing JOB | arrived JOB [CLASS]                    the wait for its input goes on, or ends
//	began JOB | skipped JOB | settled JOB [CLASS] | kill JOB | status JOB | attempts JOB
//	beat EXECUTOR [slots=N] [rack=R] [drop] [leaving] [idle] [stale]    drop loses the reply
//	    [memory=GIB] [gpus=N] [label=LABEL]
//	restart EXECUTOR | retire EXECUTOR | nodes all
//	takeover records|snapshot                            a new coordinator starts from those
//	tick DURATION [EXECUTOR...]                          those named keep beating
//	sleep DURATION                                       with no ticks
//
// These change an attempt, named as in the output, and send its executor's heartbeat:
//
//	listed ATTEMPT sizes=N,N [reducers=N] [at=PLACE+PLACE,PLACE] [invariant]    map 0 is loop-invariant
//	done ATTEMPT [digest=D] [count=NAME:N] [counters=N] [warn=TEXT] [drop]
//	    [lines=N] [input=N] [key=KEY:N] [folders=N]      lines out, and lines into a reducer
//	    [mapped=N] [lasted=D]                            lines out of a mapper, and the time that it took
//	fail ATTEMPT CLASS [command=TEXT] [reason=TEXT] [lasted=D]
//	at ATTEMPT PHASE SHARE [input=N key=KEY:N]           with an estimate of its input
//	fetch-failed ATTEMPT MAP-ATTEMPT [gone]
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("the scenario went differently; see how with -rewrite and git diff:\n%s", got)
			}
		})
	}
}

type scenario struct {
	t         *testing.T
	scheduler *Scheduler
	now       time.Time
	executors map[string]*fakeExecutor
	// attempts holds all that were ever started, by name and by ID.
	attempts map[string]*fakeAttempt
	plans    map[string]*plan.Job
	records  []JournalRecord
	out      strings.Builder
}

type fakeExecutor struct {
	beat     protocol.Heartbeat
	attempts []*fakeAttempt
	cursors  []protocol.StageCursor
}

type fakeAttempt struct {
	protocol.AttemptReport
	name       string
	assignment protocol.Assignment
	executor   string
	assigned   time.Time
}

type arguments struct {
	words   []string
	options map[string]string
}

func (a arguments) has(word string) bool { return slices.Contains(a.words, word) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (a arguments) number(key string, otherwise int) int {
	if text, ok := a.options[key]; ok {
		return must(strconv.Atoi(text))
	}
	return otherwise
}

func play(t *testing.T, script string) string {
	s := &scenario{
		t:         t,
		scheduler: New(Config{Epoch: 1, LostAfter: 10 * time.Second}),
		now:       time.Unix(0, 0),
		executors: map[string]*fakeExecutor{},
		attempts:  map[string]*fakeAttempt{},
		plans:     map[string]*plan.Job{},
	}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		s.out.WriteString(line)
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == "#" {
			continue
		}
		args := arguments{options: map[string]string{}}
		for _, field := range fields[1:] {
			if key, value, ok := strings.Cut(field, "="); ok {
				args.options[key] = value
			} else {
				args.words = append(args.words, field)
			}
		}
		s.command(fields[0], args.words[0], args)
		s.showActions()
		if err := errors.Join(s.scheduler.Check(), s.scheduler.CheckRecords(s.now, s.records, s.plans)); err != nil {
			t.Fatalf("%v after:\n%s", err, &s.out)
		}
	}
	return s.out.String()
}

func (s *scenario) say(format string, args ...any) { fmt.Fprintf(&s.out, "    "+format+"\n", args...) }

func (s *scenario) command(verb, subject string, args arguments) {
	switch verb {
	case "submit":
		if s.plans[subject] == nil {
			s.plans[subject] = scenarioPlan(args)
		}
		if err := s.scheduler.Submit(s.now, protocol.Submission{ID: subject, Plan: subject}, s.plans[subject]); err != nil {
			s.say("refused: %v", err)
		}
	case "takeover":
		if subject == "snapshot" {
			s.records = s.scheduler.Snapshot(s.now)
		}
		s.scheduler = New(Config{Epoch: s.scheduler.config.Epoch + 1, LostAfter: 10 * time.Second})
		if err := s.scheduler.Restore(s.now, s.records, s.plans); err != nil {
			s.t.Fatal(err)
		}
	case "retire":
		s.scheduler.Retire(s.now, subject)
	case "began":
		s.scheduler.Began(s.now, subject, "staging")
	case "skipped":
		s.scheduler.Skipped(s.now, subject)
	case "missing":
		s.scheduler.InputMissing(s.now, subject, "there is none")
	case "settled", "arrived":
		var err error
		if len(args.words) > 1 {
			err = fault.New(fault.Class(args.words[1]), "storage said no")
		}
		if verb == "arrived" {
			s.scheduler.InputAwaited(s.now, subject, err)
		} else {
			s.scheduler.Settled(s.now, subject, err)
		}
	case "kill":
		if !s.scheduler.Kill(s.now, subject) {
			s.say("too late")
		}
	case "status":
		s.showStatus(subject)
	case "attempts":
		s.showAttempts(subject)
	case "why":
		s.showWaits(subject)
	case "sent":
		s.showSent(subject)
	case "expect":
		s.scheduler.ExpectExecutors(s.now, subject == "more")
	case "nodes":
		for _, node := range s.scheduler.Nodes(s.now) {
			s.say("%s", strings.TrimSpace(fmt.Sprintf("%s is %s %s", node.Name, node.State, node.Reason)))
		}
	case "beat":
		s.beat(subject, args)
	case "restart":
		old := s.executors[subject].beat
		s.executors[subject] = &fakeExecutor{beat: protocol.Heartbeat{Executor: subject, Machine: old.Machine, Incarnation: old.Incarnation + 1}}
		s.beat(subject, args)
	case "tick":
		for range must(time.ParseDuration(subject)) / time.Second {
			s.now = s.now.Add(time.Second)
			s.scheduler.Tick(s.now)
			s.showActions()
			for _, name := range args.words[1:] {
				s.beat(name, arguments{})
			}
		}
	case "sleep":
		s.now = s.now.Add(must(time.ParseDuration(subject)))
	default:
		a := s.attempts[subject]
		if a == nil {
			s.t.Fatalf("no attempt %s after:\n%s", subject, &s.out)
		}
		s.change(verb, a, args)
		s.beat(a.executor, args)
	}
}

func scenarioPlan(args arguments) *plan.Job {
	job := &plan.Job{Attempts: args.number("attempts", 4)}
	for option, field := range map[string]*time.Duration{"timeout": &job.Timeout, "wait": &job.WaitForInput, "retry_wait": &job.RetryWait} {
		*field = must(time.ParseDuration(cmp.Or(args.options[option], "0")))
	}
	for step := range strings.SplitSeq(args.options["steps"], ",") {
		names := strings.Split(step, ":")
		var source plan.Source
		if location := args.options["input"]; location != "" {
			source.Inputs = append(source.Inputs, plan.Input{Pattern: location})
		}
		for _, name := range names[1:] {
			source.Inputs = append(source.Inputs, plan.Input{Stage: name})
		}
		job.Stages = append(job.Stages, plan.Stage{Name: names[0], Sources: []plan.Source{source}, Auxiliary: names[0] != "" && names[0] == args.options["aux"]})
	}
	last := &job.Stages[len(job.Stages)-1]
	if rounds := args.number("max", 0); rounds > 0 {
		last.Repeat = &plan.Repeat{Max: rounds, UntilZero: args.options["until"]}
	}
	last.Sources[0].Mapper, last.Resources = &plan.Command{}, plan.Resources{
		Map:    plan.Needs{CPUs: args.number("cpus", 0), Memory: int64(args.number("memory", 0)) << 30, GPUs: args.number("gpus", 0)},
		Labels: strings.Fields(args.options["needs"]), MaxRunning: args.number("max_running", 0),
		Positions: plan.Positions{"task_cpus": "job.toml:1", "task_gpus": "job.toml:2", "needs": "job.toml:3"},
	}
	if args.has("folders") {
		last.Sink.FolderSeparator = "\t"
	}
	return job
}

func (s *scenario) change(verb string, a *fakeAttempt, args arguments) {
	switch verb {
	case "listed":
		listing := protocol.ListingResult{Reducers: args.number("reducers", 0)}
		for size := range strings.FieldsFuncSeq(args.options["sizes"], func(r rune) bool { return r == ',' }) {
			listing.Sizes = append(listing.Sizes, must(strconv.ParseInt(size, 10, 64)))
			listing.Files++
		}
		for places := range strings.FieldsFuncSeq(args.options["at"], func(r rune) bool { return r == ',' }) {
			var at []int32
			for place := range strings.SplitSeq(places, "+") {
				at, listing.Locations = append(at, int32(len(listing.Locations))), append(listing.Locations, place)
			}
			listing.SplitLocations = append(listing.SplitLocations, at)
		}
		if args.has("invariant") {
			listing.LoopInvariant = []int{0}
		}
		a.Outcome = &protocol.AttemptOutcome{Listing: listing}
	case "done":
		a.Outcome = &protocol.AttemptOutcome{Result: scenarioResult(a, args)}
	case "fail":
		a.Outcome = &protocol.AttemptOutcome{Error: &fault.Error{Class: fault.Class(args.words[1]), Message: "it broke", Command: args.options["command"], Reason: args.options["reason"]}}
	case "at":
		a.Progress = protocol.AttemptProgress{Phase: protocol.AttemptPhase(args.words[1]), Done: must(strconv.ParseFloat(args.words[2], 64))}
		if a.Progress.Phase == protocol.PhaseRunning {
			a.Progress.Grant.CPUs = a.assignment.Wants.CPUs
		}
		if lines := args.number("input", 0); lines > 0 {
			a.Progress.Partition = &protocol.PartitionSize{Lines: int64(lines), HotKey: scenarioResult(a, args).HotKey, Estimated: true}
		}
	case "fetch-failed":
		of := s.attempts[args.words[1]]
		beat := &s.executors[a.executor].beat
		beat.FetchFailures = append(beat.FetchFailures, protocol.FetchFailure{
			Attempt: a.ID, Output: protocol.MapOutput{Map: of.assignment.Index, ID: of.ID}, Gone: args.has("gone"), Cause: "no luck",
		})
	default:
		panic(errors.New("unknown command " + verb))
	}
	if lasted, ok := args.options["lasted"]; ok {
		a.Outcome.Lasted = must(time.ParseDuration(lasted))
	}
}

func scenarioResult(a *fakeAttempt, args arguments) protocol.TaskResult {
	result := protocol.TaskResult{Digest: args.options["digest"], Counters: counter.Set{}, Warnings: strings.Fields(args.options["warn"])}
	if a.assignment.Kind == protocol.Reduce || a.assignment.Reducers == 0 {
		result.Parts = []plan.Part{{Staged: a.name}}
	}
	if name, n, ok := strings.Cut(args.options["count"], ":"); ok {
		result.Counters[counter.UserKey("user", name)] = must(strconv.ParseInt(n, 10, 64))
	}
	for option, key := range map[string]string{"lines": counter.OutputLines, "input": counter.ReduceInputLines, "mapped": counter.MapOutputLines} {
		if n := args.number(option, 0); n > 0 {
			result.Counters[key] = int64(n)
		}
	}
	if key, n, ok := strings.Cut(args.options["key"], ":"); ok {
		result.HotKey = protocol.KeyCount{Key: key, Records: must(strconv.ParseInt(n, 10, 64))}
	}
	for i := range args.number("folders", 0) {
		result.Parts = append(result.Parts, plan.Part{Name: fmt.Sprintf("%s-%d/part", a.name, i)})
	}
	for i := range args.number("counters", 0) {
		result.Counters[counter.UserKey(a.name, strconv.Itoa(i))] = 1
	}
	return result
}

func (s *scenario) beat(name string, args arguments) {
	if s.executors[name] == nil {
		s.executors[name] = &fakeExecutor{beat: protocol.Heartbeat{Executor: name, Machine: protocol.Machine{
			Slots: args.number("slots", 1), Rack: args.options["rack"], Memory: int64(args.number("memory", 0)) << 30,
			GPUs: strings.Split("0123"[:args.number("gpus", 0)], ""), Labels: strings.Fields(args.options["label"]),
		}}}
	}
	e := s.executors[name]
	if !args.has("stale") {
		e.beat.Sequence++
	}
	beat := e.beat
	e.beat.FetchFailures = nil
	beat.Leaving, beat.Idle, beat.Stages = args.has("leaving"), args.has("idle"), e.cursors
	for _, a := range e.attempts {
		a.Age = s.now.Sub(a.assigned)
		beat.Attempts = append(beat.Attempts, a.AttemptReport)
	}
	reply := s.scheduler.Heartbeat(s.now, beat)
	if forget, stop, err := beat.Reconcile(reply, func(string) bool { return true }); err != nil {
		s.say("%s is refused: %s", name, err)
	} else if !args.has("drop") && !beat.Leaving {
		s.applyReply(e, reply, forget, stop)
	}
	s.showActions()
}

func (s *scenario) applyReply(e *fakeExecutor, reply protocol.HeartbeatReply, forget, stop []string) {
	name := e.beat.Executor
	e.attempts = slices.DeleteFunc(e.attempts, func(a *fakeAttempt) bool { return slices.Contains(forget, a.ID) })
	for _, a := range e.attempts {
		if slices.Contains(stop, a.ID) && !a.Stopping {
			a.Stopping = true
			s.say("%s stops %s", name, a.name)
		}
	}
	for _, assignment := range reply.Start {
		a := &fakeAttempt{assigned: s.now, name: attemptName(assignment), assignment: assignment, executor: name}
		a.AttemptID = assignment.AttemptID
		s.attempts[a.name], s.attempts[a.ID] = a, a
		e.attempts = append(e.attempts, a)
		e.cursor(assignment.StageID)
		if assignment.LoopInvariant {
			e.cursor(assignment.AllRounds())
		}
		s.say("%s starts %s", name, a.name)
	}
	for _, page := range reply.Pages {
		e.cursor(page.StageID).Cursor = page.Cursor + len(page.Entries)
		var entries []string
		for _, entry := range page.Entries {
			if entry.ID == "" {
				entries = append(entries, fmt.Sprintf("(map%d withdrawn)", entry.Map))
			} else {
				entries = append(entries, s.attempts[entry.ID].name)
			}
		}
		s.say("%s reads %s", name, strings.Join(entries, " "))
	}
	if reply.Exit {
		s.say("%s is told to exit", name)
	}
	for _, id := range reply.Release {
		e.cursors = slices.DeleteFunc(e.cursors, func(c protocol.StageCursor) bool { return c.StageID == id })
		s.say("%s releases %s", name, stageName(id))
	}
}

func (e *fakeExecutor) cursor(id protocol.StageID) *protocol.StageCursor {
	at := slices.IndexFunc(e.cursors, func(c protocol.StageCursor) bool { return c.StageID == id })
	if at < 0 {
		at, e.cursors = len(e.cursors), append(e.cursors, protocol.StageCursor{StageID: id})
	}
	return &e.cursors[at]
}
