package task

import (
	"context"
	"flag"
	"fmt"
	"math/rand"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/executor/assignment"
	"sluice/executor/machine"
	"sluice/executor/secret"
	"sluice/fetch/copier"
	"sluice/internal/counter"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

var firstSeed = flag.Int64("seed", 1, "the first seed of the property test")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig runs a one-stage job by hand, on two Hosts that reach each other over HTTP.
type rig struct {
	*testing.T
	job     *plan.Job
	runners []*Runner
	staging *output.Staging
	layout  *plan.Layout
	serial  int
}

func newRunners(t *testing.T, memory int64) (runners []*Runner) {
	for range 2 {
		server := httptest.NewUnstartedServer(nil)
		runner, err := NewRunner(Options{
			Dirs: []string{t.TempDir(), t.TempDir()}, Resources: machine.Resources{Slots: 1, Memory: memory},
			Token: "secret", Address: "http://" + server.Listener.Addr().String(),
		})
		must(t, err)
		server.Config.Handler = runner.Handler()
		server.Start()
		t.Cleanup(func() { server.Close(); must(t, runner.Close()) })
		runners = append(runners, runner)
	}
	return runners
}

func newRig(t *testing.T, input string, source plan.Source, shuffle *plan.Shuffle, memory int64) *rig {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "in"), []byte(input), 0o600))
	source.Inputs = []plan.Input{{Pattern: "in", Base: dir}}
	if shuffle != nil {
		shuffle.Key = plan.Key{Separator: "\t", Fields: 1}
	}
	r := &rig{T: t, runners: newRunners(t, memory), job: &plan.Job{
		Folder: dir, Output: plan.Output{Location: filepath.Join(dir, "out")},
		Stages: []plan.Stage{{Name: "only", Sources: []plan.Source{source}, Shuffle: shuffle}},
	}}
	var err error
	r.staging, err = output.Claim{Output: r.job.Output, Job: "job"}.Begin(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, r.staging.Abort()) })
	r.layout, err = r.runners[0].List(t.Context(), Attempt{Loaded: assignment.Loaded{Plan: r.job, Assignment: protocol.Assignment{ClusterSlots: 2}}})
	must(t, err)
	return r
}

func (r *rig) attempt(kind protocol.TaskKind, index int) Attempt {
	r.serial++
	a := Attempt{Loaded: assignment.Loaded{Plan: r.job, Layout: r.layout}}
	a.Job, a.Round, a.Kind, a.Index, a.Number, a.ID = "job", 1, kind, index, 1, fmt.Sprint("attempt-", r.serial)
	a.Maps, a.Reducers, a.Staging = len(r.layout.Splits), r.layout.Reducers, r.staging.Location()
	return a
}

func (r *rig) runMap(runner, index int) (copier.MapOutput, protocol.TaskResult) {
	r.Helper()
	a := r.attempt(protocol.Map, index)
	result, err := r.runners[runner].Run(r.Context(), a)
	must(r.T, err)
	return copier.MapOutput{Map: index, ID: a.ID, Address: r.runners[runner].options.Address}, result
}

func (r *rig) runReduce(runner, index int, log *fakeLog) (string, protocol.TaskResult, error) {
	a := r.attempt(protocol.Reduce, index)
	a.MapLog = log
	result, err := r.runners[runner].Run(r.Context(), a)
	return r.read(result), result, err
}

func (r *rig) read(result protocol.TaskResult) (text string) {
	for _, part := range result.Parts {
		data, err := os.ReadFile(filepath.Join(r.staging.Location(), part.Staged))
		must(r.T, err)
		text += string(data)
	}
	return text
}

// A fakeLog hands out its entries one at a time, and answers the first complaint with a remedy.
type fakeLog struct {
	entries  chan copier.MapOutput
	remedy   []copier.MapOutput
	failures []string
}

func logOf(entries ...copier.MapOutput) *fakeLog {
	log := &fakeLog{entries: make(chan copier.MapOutput, len(entries)+1)}
	for _, entry := range entries {
		log.entries <- entry
	}
	return log
}

func (l *fakeLog) Next(ctx context.Context) ([]copier.MapOutput, error) {
	select {
	case entry := <-l.entries:
		return []copier.MapOutput{entry}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *fakeLog) ReportFetchFailure(output copier.MapOutput, gone bool, _ error) {
	l.failures = append(l.failures, fmt.Sprintf("%s gone=%t", output.ID, gone))
	for _, entry := range l.remedy {
		l.entries <- entry
	}
	l.remedy = nil
}

func script(text string) *plan.Command { return &plan.Command{Script: text} }

func keyOf(line string) string {
	key, _, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
	return key
}

func randomLines(r *rand.Rand) (lines []string) {
	prefix := strings.Repeat("long shared prefix ", r.Intn(4))
	for i := range r.Intn(3000) {
		line := ""
		if r.Intn(20) > 0 {
			line = prefix
			for range r.Intn(5) {
				line += []string{"a", "b", "\x00", "\xff", "\x01"}[r.Intn(5)]
			}
		}
		if r.Intn(500) == 0 {
			line += "\t" + strings.Repeat("x", r.Intn(100_000))
		} else if r.Intn(5) > 0 {
			line += fmt.Sprint("\t", i)
		}
		lines = append(lines, line+"\n")
	}
	return lines
}

func TestJobEqualsStableSortUnderAnySettings(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := *firstSeed; seed < *firstSeed+25; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewSource(seed))
			lines := randomLines(random)
			text := strings.Join(lines, "")
			maybeCat := func() *plan.Command { return []*plan.Command{nil, {Argv: []string{"cat"}}}[random.Intn(2)] }
			r := newRig(t, text,
				plan.Source{Mapper: maybeCat(), Splitting: plan.Splitting{Size: int64(1 + len(text)/(1+random.Intn(12)))}},
				&plan.Shuffle{Reducers: 1 + random.Intn(3), Reducer: maybeCat(), SortBuffer: 4096 << random.Intn(8), FanIn: 2 + random.Intn(4)},
				64<<10<<random.Intn(8))

			var outputs []copier.MapOutput
			counters := counter.Set{}
			for _, index := range random.Perm(len(r.layout.Splits)) {
				output, result := r.runMap(random.Intn(2), index)
				outputs = append(outputs, output)
				counters.Add(result.Counters)
			}
			slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(keyOf(a), keyOf(b)) })
			for partition := range r.layout.Reducers {
				got, result, err := r.runReduce(random.Intn(2), partition, logOf(outputs...))
				must(t, err)
				counters.Add(result.Counters)
				keys := map[string]bool{}
				for line := range strings.Lines(got) {
					keys[keyOf(line)] = true
				}
				want := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !keys[keyOf(line)] })
				if got != strings.Join(want, "") {
					t.Fatalf("partition %d is not all the lines of its keys, in order", partition)
				}
			}
			for _, name := range []string{counter.InputLines, counter.MapOutputLines, counter.ReduceInputLines, counter.OutputLines} {
				if counters[name] != int64(len(lines)) {
					t.Errorf("%s is %d, want %d", name, counters[name], len(lines))
				}
			}
		})
	}
}

func TestReduceTakesTheRerunOfAnOutputThatItCannotGet(t *testing.T) {
	for name, c := range map[string]struct {
		holder int
		spoil  func(r *rig, output *copier.MapOutput)
		gone   bool
	}{
		"dropped here":      {0, func(r *rig, o *copier.MapOutput) { r.runners[0].DropMapOutput(o.ID) }, true},
		"dropped elsewhere": {1, func(r *rig, o *copier.MapOutput) { r.runners[1].DropMapOutput(o.ID) }, true},
		"corrupt elsewhere": {1, func(r *rig, o *copier.MapOutput) { corrupt(r.T, r.runners[1].outputs[o.ID].path) }, true},
		"server down": {1, func(_ *rig, o *copier.MapOutput) {
			closed := httptest.NewServer(nil)
			closed.Close()
			o.Address = closed.URL
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "k\t1\nk\t2\n", plan.Source{Splitting: plan.Splitting{Size: 4}}, &plan.Shuffle{Reducers: 1}, 1<<20)
			first, _ := r.runMap(c.holder, 0)
			second, _ := r.runMap(1, 1)
			rerun, _ := r.runMap(0, 0)
			c.spoil(r, &first)
			log := logOf(first, second)
			log.remedy = []copier.MapOutput{rerun}
			got, _, err := r.runReduce(0, 0, log)
			if want := fmt.Sprintf("%s gone=%t", first.ID, c.gone); err != nil || got != "k\t1\nk\t2\n" || log.failures[0] != want {
				t.Errorf("got %q and %v after failures %v", got, err, log.failures)
			}
		})
	}
}

func corrupt(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	must(t, err)
	data[len(data)-2] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
}

func TestCorruptLocalOutputIsAFetchFailure(t *testing.T) {
	r := newRig(t, "k\t1\n", plan.Source{}, &plan.Shuffle{Reducers: 1, Reducer: script("cat")}, 1<<20)
	output, _ := r.runMap(0, 0)
	corrupt(t, r.runners[0].outputs[output.ID].path)
	log := logOf(output)
	_, _, err := r.runReduce(0, 0, log)
	if err == nil || fault.From(err).Class != fault.LostInput || !slices.Equal(log.failures, []string{output.ID + " gone=true"}) {
		t.Errorf("got %v after failures %v", err, log.failures)
	}
}

func TestDigestDiffersOnlyWhenTheOutputDoes(t *testing.T) {
	for mapper, same := range map[string]bool{"cat": true, "cat; echo $TMPDIR": false} {
		r := newRig(t, strings.Repeat("a\nb\tc\n", 5000), plan.Source{Mapper: script(mapper)}, &plan.Shuffle{Reducers: 2}, 1<<20)
		_, first := r.runMap(0, 0)
		r.job.Stages[0].Shuffle.SortBuffer = 4096
		if _, second := r.runMap(1, 0); (first.Digest == second.Digest) != same {
			t.Errorf("%s gave the digests %s and %s", mapper, first.Digest, second.Digest)
		}
	}
}

func TestCountersCoverInputThatACommandLeftUnread(t *testing.T) {
	const lines = 300_000
	r := newRig(t, strings.Repeat("some line\n", lines), plan.Source{Mapper: script("read -r line; echo $line"), Splitting: plan.Splitting{Size: 1 << 30}}, nil, 1<<20)
	r.job.Stages[0].StopEarly = true
	_, result := r.runMap(0, 0)
	if r.read(result) != "some line\n" || result.Counters[counter.InputLines] != lines {
		t.Errorf("got %q with %v", r.read(result), result.Counters)
	}
}

func TestFailedAttemptLeavesNothing(t *testing.T) {
	mapper := script("seq 100000; mkdir -p d/e; chmod 500 d; echo why >&2; exit 3")
	r := newRig(t, "x\n", plan.Source{Mapper: mapper}, &plan.Shuffle{Reducers: 2, SortBuffer: 256 << 10}, 1<<20)
	_, err := r.runners[0].Run(t.Context(), r.attempt(protocol.Map, 0))
	if err == nil {
		t.Fatal("the attempt succeeded")
	}
	if f := fault.From(err); f.Class != fault.Failed || !strings.HasSuffix(f.Command, "exit status 3") || !strings.HasPrefix(f.Input, "in") || !strings.Contains(f.Stderr, "why") {
		t.Errorf("got %+v", *f)
	}
	for _, dir := range r.runners[0].options.Dirs {
		if left, _ := os.ReadDir(workRoot(dir)); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
}

func TestTokenNeverReachesACommand(t *testing.T) {
	t.Setenv(secret.TokenVariable, "secret")
	t.Setenv("OTHER", "kept")
	r := newRig(t, "x\n", plan.Source{Mapper: script("cat >/dev/null; echo $OTHER ${SLUICE_TOKEN-unset}")}, nil, 1<<20)
	r.job.Environment.Inherit = true
	if _, result := r.runMap(0, 0); r.read(result) != "kept unset\n" {
		t.Errorf("the command saw %q", r.read(result))
	}
	r.job.Environment.Pass = []string{secret.TokenVariable}
	if _, err := r.runners[0].Run(t.Context(), r.attempt(protocol.Map, 0)); err == nil || fault.From(err).Class != fault.Final {
		t.Errorf("passing the token gave %v", err)
	}
}
