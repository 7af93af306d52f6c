package local_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/cmd/sluice/local"
	"sluice/executor/machine"
	"sluice/internal/counter"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the incremental property test")
	seeds     = flag.Uint64("seeds", 1, "how many seeds it tries for each shape of job")
)

// shapes are jobs whose every command shows what it was given: its script, env, pass_env and sides.
var shapes = map[string]string{
	"plain": `
mapper = "bash map.sh"
side = { lookup = "lookup" }
combiner = "builtin:sum"
reducer = "bash last.sh"
reducers = 3`,
	"map-only": `
mapper = "bash map.sh"
side = { lookup = "lookup" }
split_size = 40
compress = "gzip"
output_by_first_field = true`,
	"pipeline": `
[[step]]
name = "tag"
mapper = "bash map.sh"
side = { lookup = "lookup" }
[[step]]
name = "total"
reducer = "builtin:sum"
reducers = 2
[[step]]
name = "report"
input = "step:tag"
side = { totals = "step:total" }
mapper = '''sed "s/$/ $(cat totals/* | cksum) $(grep -o '"seen.lines":[0-9]*' $SLUICE_COUNTERS)/"'''
reducer = "bash last.sh"
sort = "-k1,1r"
total_order = true
reducers = 2`,
	"loop": `
reducer = "builtin:sum"
reducers = 2
side = { lookup = "lookup" }
repeat = { max = 2 }
[[source]]
mapper = '''awk -v round=$SLUICE_ROUND '{ print $1 "\t" $2 + round }' '''
[[source]]
input = "in/*"
mapper = "bash map.sh"`,
}

// A world is a job's folder, and the history of what was done to it.
type world struct {
	*testing.T
	*rand.Rand
	dir, shape, env string
	// outside is a folder with code and data, which the job does not ship.
	outside string
	cluster *local.Cluster
	done    []string
}

func (w *world) write(name, text string) {
	path := filepath.Join(w.dir, name)
	check(w, os.MkdirAll(filepath.Dir(path), 0o777))
	check(w, os.WriteFile(path, []byte(text), 0o666))
}

func (w *world) read(name string) string {
	text, err := os.ReadFile(filepath.Join(w.dir, name))
	check(w, err)
	return string(text)
}

func (w *world) lines() (text string) {
	for range 1 + w.IntN(9) {
		text += fmt.Sprintf("k%d\t%d\n", w.IntN(5), w.IntN(10))
	}
	return text
}

func (w *world) matches(pattern string) []string {
	names, err := fs.Glob(os.DirFS(w.dir), pattern)
	check(w, err)
	return names
}

func (w *world) pick(pattern string) string {
	names := w.matches(pattern)
	return names[w.IntN(len(names))]
}

// disguise changes a file's first digit, and leaves its size and modification time as they were.
func (w *world) disguise(name string) {
	before, err := os.Stat(filepath.Join(w.dir, name))
	check(w, err)
	text := []byte(w.read(name))
	at := bytes.IndexAny(text, "0123456789")
	text[at] = '0' + (text[at]-'0'+1)%10
	w.write(name, string(text))
	check(w, os.Chtimes(filepath.Join(w.dir, name), time.Time{}, before.ModTime()))
}

// swapLink points a link at a new file.
func (w *world) swapLink(link, text string) {
	target := filepath.Join(w.outside, fmt.Sprint("version-", w.Uint64()))
	check(w, os.WriteFile(target, []byte(text), 0o666))
	check(w, os.RemoveAll(link))
	check(w, os.Symlink(target, link))
}

// spoil removes, shortens or alters half the files of the cache and of runs' progress. An earlier
// run's progress may be vanishing meanwhile, so failures are ignored.
func (w *world) spoil() {
	random := rand.New(rand.NewPCG(w.Uint64(), 0))
	_ = filepath.WalkDir(filepath.Join(w.dir, "cache"), func(path string, _ fs.DirEntry, _ error) error {
		text, err := os.ReadFile(path)
		if err != nil || len(text) == 0 {
			return nil //nolint:nilerr // It is a folder, or has gone.
		}
		switch at := random.IntN(len(text)); random.IntN(6) {
		case 0:
			_ = os.Remove(path)
		case 1:
			_ = os.Truncate(path, int64(at))
		case 2:
			text[at]++
			_ = os.WriteFile(path, text, 0o600)
		}
		return nil
	})
}

func (w *world) changes() map[string]func() {
	number := w.IntN(1000)
	return map[string]func(){
		"nothing":  func() {},
		"add":      func() { w.write(fmt.Sprintf("in/%03d", number), w.lines()) },
		"append":   func() { name := w.pick("in/*"); w.write(name, w.read(name)+w.lines()) },
		"edit":     func() { w.write(w.pick("in/*"), w.lines()) },
		"disguise": func() { w.disguise(w.pick("in/*")) },
		"remove": func() {
			if len(w.matches("in/*")) > 1 {
				check(w, os.Remove(filepath.Join(w.dir, w.pick("in/*"))))
			}
		},
		"append half a line": func() { name := w.pick("in/*"); w.write(name, w.read(name)+w.lines()+"k1\t1") },
		"rotate by rename": func() {
			name := w.pick("in/*")
			check(w, os.Rename(filepath.Join(w.dir, name), filepath.Join(w.dir, name+".1")))
			w.write(name, w.lines())
		},
		"rotate by copy": func() {
			name := w.pick("in/*")
			w.write(name+".2", w.read(name)+w.lines())
			w.write(name, w.lines())
		},
		"swap an input's link": func() { w.swapLink(filepath.Join(w.dir, "in/link"), w.lines()) },
		"swap the code's link": func() { w.swapLink(filepath.Join(w.outside, "linked.sh"), fmt.Sprintf("LINKED=%d\n", number)) },
		"outside code": func() {
			check(w, os.WriteFile(filepath.Join(w.outside, "far.sh"), fmt.Appendf(nil, "FAR=%d\n", number), 0o666))
		},
		"mapper": func() {
			w.write("map.sh", fmt.Sprintf(`. ./helper.sh; . "$OUTSIDE/far.sh"; . "$OUTSIDE/linked.sh"
awk -v n=$((%d + HELPED + FAR + LINKED + SHIFT + SECRET + $(cat lookup/*))) '/poison/ { exit 1 } { print $1 "\t" $2 + n }
END { print "reporter:counter:seen,lines," NR > "/dev/stderr" }'`, number))
		},
		"helper":   func() { w.write("helper.sh", fmt.Sprintf("HELPED=%d\n", number)) },
		"reducer":  func() { w.write("last.sh", fmt.Sprintf(`sed "s/$/ %d $SHIFT/"`, number)) },
		"env":      func() { w.env = fmt.Sprint(number) },
		"pass_env": func() { w.Setenv("SECRET", fmt.Sprint(number)) },
		"side":     func() { w.disguise("lookup") },
		"spoil":    w.spoil,
	}
}

// A mode says what a run may reuse.
type mode struct{ incremental, resume bool }

func (w *world) submit(how mode) (*plan.Job, string) {
	w.write("job.toml", fmt.Sprintf(`input = "in"
output = "out"
if_exists = "replace"
files = "helper.sh"
pass_env = "SECRET"
attempts = 1
env = { SHIFT = %q, OUTSIDE = %q }
incremental = %v%s`, w.env, w.outside, how.incremental, w.shape))
	job, files, err := jobfile.Compile(filepath.Join(w.dir, "job.toml"), jobfile.Overrides{Resume: how.resume})
	check(w, err)
	id, err := w.cluster.Client().Submit(w.Context(), job, files)
	check(w, err)
	return job, id
}

// run gives the lines of each output folder, and the job's counters.
func (w *world) run(how mode) (map[string]string, counter.Set) {
	job, id := w.submit(how)
	status := expectEnd(w, w.cluster.Client(), id, protocol.Succeeded)
	if len(status.Warnings) > 0 {
		w.Errorf("after %v, warnings: %q", w.done, status.Warnings)
	}
	return readOutput(w.T, job.Output.Location, job.Stages[len(job.Stages)-1].Shuffle), status.Counters
}

// interrupt leaves a run unfinished: it fails on its last input file, or is killed after some maps.
// The kill may come too late, which leaves nothing to resume.
func (w *world) interrupt(how mode) {
	if w.IntN(2) == 0 {
		w.done = append(w.done, "fail")
		w.write("in/poison", "poison\n")
		_, id := w.submit(how)
		expectEnd(w, w.cluster.Client(), id, protocol.Failed)
		check(w, os.Remove(filepath.Join(w.dir, "in/poison")))
		return
	}
	w.done = append(w.done, "kill")
	_, id := w.submit(how)
	finished := w.Int64N(4)
	await(w, "some maps", func() bool {
		status, err := w.cluster.Client().Status(w.Context(), id)
		check(w, err)
		return status.Counters[counter.MapTasks] > finished || status.State == protocol.Succeeded
	})
	_ = w.cluster.Client().Kill(w.Context(), id)
	_, err := w.cluster.Client().Follow(w.Context(), id, nil)
	check(w, err)
}

func dataCounters(all counter.Set) map[string]int64 {
	flat := all.Flat()
	maps.DeleteFunc(flat, func(name string, _ int64) bool {
		return !slices.Contains([]string{
			"seen.lines", counter.InputFiles, counter.InputLines, counter.InputBytes, counter.MapOutputLines,
			counter.ReduceInputKeys, counter.OutputLines, counter.OutputBytes,
		}, name)
	})
	return flat
}

func TestAnIncrementalOrResumedRunEqualsAFreshOne(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, shape := range shapes {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) {
				w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, uint64(len(name)))), dir: t.TempDir(), outside: t.TempDir(), shape: shape}
				w.tryEveryChange()
			})
		}
	}
}

func (w *world) tryEveryChange() {
	cluster, err := local.Start(w.Context(), local.Options{Resources: machine.Resources{Slots: 2, Memory: 64 << 20}, Scratch: w.TempDir(), Cache: filepath.Join(w.dir, "cache")})
	check(w, err)
	defer func() { check(w, cluster.Close()) }()
	w.cluster = cluster
	w.write("lookup", "1\n")
	for _, change := range []string{
		"add", "add", "add", "swap an input's link", "mapper", "helper", "outside code", "swap the code's link", "reducer", "env", "pass_env",
	} {
		w.changes()[change]()
	}
	w.run(mode{incremental: true})
	order := slices.Sorted(maps.Keys(w.changes()))
	w.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for _, change := range order {
		modes := []mode{{incremental: true}}
		if w.IntN(2) == 0 {
			resumed := mode{incremental: w.IntN(3) == 0, resume: true}
			w.interrupt(mode{incremental: resumed.incremental})
			modes = []mode{resumed, {incremental: true}}
		}
		w.changes()[change]()
		w.done = append(w.done, change)
		w.compareWithFresh(change, modes)
	}
}

// compareWithFresh runs the job in each mode, and then reusing nothing.
func (w *world) compareWithFresh(change string, modes []mode) {
	outputs, counters := make([]map[string]string, len(modes)), make([]counter.Set, len(modes))
	for i, how := range modes {
		outputs[i], counters[i] = w.run(how)
	}
	want, fresh := w.run(mode{})
	leavesMaps := []string{"add", "append", "append half a line", "edit", "disguise", "reducer", "rotate by rename", "rotate by copy"}
	for i, how := range modes {
		if !maps.Equal(outputs[i], want) || len(want) == 0 || !maps.Equal(dataCounters(counters[i]), dataCounters(fresh)) {
			w.Fatalf("after %q the run %+v gave\n%q\n%v\nand a fresh one\n%q\n%v", w.done, how, outputs[i], counters[i], want, fresh)
		}
		reused, all := counters[i][counter.MapReused], counters[i][counter.MapTasks]
		if how.incremental && (change == "nothing" && reused != all || slices.Contains(leavesMaps, change) && reused == 0) {
			w.Errorf("after %q the run %+v reused %d of %d maps", w.done, how, reused, all)
		}
	}
}

// readOutput joins the parts where only their concatenation is promised.
func readOutput(t *testing.T, folder string, shuffle *plan.Shuffle) map[string]string {
	texts := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasPrefix(entry.Name(), "part-") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(folder, name))
		if err == nil && strings.HasSuffix(name, ".gz") {
			unzipped, failed := gzip.NewReader(bytes.NewReader(text))
			check(t, failed)
			text, err = io.ReadAll(unzipped)
		}
		if shuffle == nil || shuffle.Total != nil {
			name = filepath.Dir(name)
		}
		texts[name] += string(text)
		return err
	}))
	return texts
}
