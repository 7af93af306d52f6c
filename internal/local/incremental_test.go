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

	"sluice/internal/compile"
	"sluice/internal/counter"
	"sluice/internal/local"
	"sluice/internal/plan"
	"sluice/internal/wire"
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
	done            []string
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

// disguise changes a file's last digit, and leaves its size and modification time as they were.
func (w *world) disguise(name string) {
	before, err := os.Stat(filepath.Join(w.dir, name))
	check(w, err)
	text := []byte(w.read(name))
	text[len(text)-2] = '0' + (text[len(text)-2]-'0'+1)%10
	w.write(name, string(text))
	check(w, os.Chtimes(filepath.Join(w.dir, name), time.Time{}, before.ModTime()))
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
		"mapper": func() {
			w.write("map.sh", fmt.Sprintf(`. ./helper.sh
awk -v n=$((%d + HELPED + SHIFT + SECRET + $(cat lookup/*))) '{ print $1 "\t" $2 + n } END { print "reporter:counter:seen,lines," NR > "/dev/stderr" }'`, number))
		},
		"helper":   func() { w.write("helper.sh", fmt.Sprintf("HELPED=%d\n", number)) },
		"reducer":  func() { w.write("last.sh", fmt.Sprintf(`sed "s/$/ %d $SHIFT/"`, number)) },
		"env":      func() { w.env = fmt.Sprint(number) },
		"pass_env": func() { w.Setenv("SECRET", fmt.Sprint(number)) },
		"side":     func() { w.disguise("lookup") },
		"spoil": func() {
			for _, name := range w.matches("cache/*") {
				switch text := []byte(w.read(name)); w.IntN(6) {
				case 0:
					check(w, os.Remove(filepath.Join(w.dir, name)))
				case 1:
					w.write(name, string(text[:w.IntN(len(text)+1)/2]))
				case 2:
					if len(text) > 0 {
						text[w.IntN(len(text))]++
						w.write(name, string(text))
					}
				}
			}
		},
	}
}

// run gives the lines of each output folder, and the job's counters.
func (w *world) run(cluster *local.Cluster, incremental bool) (map[string]string, counter.Set) {
	w.write("job.toml", fmt.Sprintf(`input = "in"
output = "out"
if_exists = "replace"
files = "helper.sh"
pass_env = "SECRET"
env = { SHIFT = %q }
incremental = %v%s`, w.env, incremental, w.shape))
	job, files, err := compile.File(filepath.Join(w.dir, "job.toml"), compile.Overrides{})
	check(w, err)
	id, err := cluster.Client().Submit(w.Context(), job, files)
	check(w, err)
	status := expectEnd(w, cluster.Client(), id, wire.Succeeded)
	if len(status.Warnings) > 0 {
		w.Errorf("warnings: %q", status.Warnings)
	}
	return readOutput(w.T, job.Output.Location, job.Stages[len(job.Stages)-1].Shuffle), status.Counters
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

func TestAnIncrementalRunEqualsAFreshOne(t *testing.T) {
	for name, shape := range shapes {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) {
				w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, uint64(len(name)))), dir: t.TempDir(), shape: shape}
				w.tryEveryChange()
			})
		}
	}
}

func (w *world) tryEveryChange() {
	cluster, err := local.Start(w.Context(), local.Options{Slots: 2, Memory: 64 << 20, Scratch: w.TempDir(), Cache: filepath.Join(w.dir, "cache")})
	check(w, err)
	defer func() { check(w, cluster.Close()) }()
	w.write("lookup", "1\n")
	for _, change := range []string{"add", "add", "add", "mapper", "helper", "reducer", "env", "pass_env"} {
		w.changes()[change]()
	}
	w.run(cluster, true)
	order := slices.Sorted(maps.Keys(w.changes()))
	w.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for _, change := range order {
		w.changes()[change]()
		w.done = append(w.done, change)
		got, counters := w.run(cluster, true)
		want, fresh := w.run(cluster, false)
		if !maps.Equal(got, want) || len(want) == 0 || !maps.Equal(dataCounters(counters), dataCounters(fresh)) {
			w.Fatalf("after %v the incremental run gave\n%q\n%v\nand a fresh one\n%q\n%v", w.done, got, counters, want, fresh)
		}
		reused, all := counters[counter.MapReused], counters[counter.MapTasks]
		if change == "nothing" && reused != all || slices.Contains([]string{"add", "append", "edit", "disguise", "reducer"}, change) && reused == 0 {
			w.Errorf("after %v, %d of %d maps were reused", w.done, reused, all)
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
