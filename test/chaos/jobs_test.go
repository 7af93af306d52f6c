//go:build chaos && linux

package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/counter"
	"sluice/internal/data/output"
	"sluice/test/testbed"
)

// The jobs in testdata.
const (
	plainJob   = "plain"
	mapOnlyJob = "map-only"
	loopJob    = "loop"
	randomJob  = "random"
	wideJob    = "wide"
)

const (
	inputFiles   = 8
	linesPerFile = 1500
	// outputParent holds the output and nothing else, but for its staging.
	outputParent = "results"
	outputFolder = outputParent + "/out"
)

const sharedSettings = `input = "in"
output = "` + outputFolder + `"
if_exists = "replace"
pack = false
split_size = "1MiB"
pass_env = ["GATES", "NODE"]
speculate = %t
`

func inputName(file int) string { return fmt.Sprintf("in/%d.txt", file) }

// inputText is numbered lines of words. Each file makes one map.
func inputText(file int) string {
	random := rand.New(rand.NewPCG(uint64(file), 0))
	var text strings.Builder
	for line := range linesPerFile {
		fmt.Fprintf(&text, "%d w%d w%d w%d\n", file*linesPerFile+line, random.IntN(30), random.IntN(300), random.IntN(3000))
	}
	return text.String()
}

// writeJob puts job.toml, its scripts and its input in the cluster's folder.
func writeJob(t *testing.T, c *testbed.Cluster, job string, speculate bool) {
	must(t, os.CopyFS(c.Dir, os.DirFS("testdata")))
	settings, err := os.ReadFile(c.Path(job + ".toml"))
	must(t, err)
	c.Write("job.toml", fmt.Sprintf(sharedSettings, speculate)+string(settings))
	for file := range inputFiles {
		c.Write(inputName(file), inputText(file))
	}
}

func must(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// A result is the files of an output, by name.
type result map[string]string

func readResult(t *testing.T, c *testbed.Cluster) result {
	paths, err := filepath.Glob(c.Path(outputFolder, "*"))
	must(t, err)
	found := result{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		found[filepath.Base(path)] = string(data)
	}
	return found
}

// differences names each part and counter that is not as in want.
func (r result) differences(want result) (found []string) {
	for _, name := range allKeys(r, want) {
		got, isThere := r[name]
		if wanted, isWanted := want[name]; isThere != isWanted || got != wanted && name != output.ManifestName {
			found = append(found, fmt.Sprintf("%s (%d bytes, want %d)", name, len(got), len(wanted)))
		}
	}
	return append(found, differentCounters(r[output.ManifestName], want[output.ManifestName])...)
}

// incidental counters may differ between correct runs: they depend on where maps ran and when they spilled.
var incidental = []string{counter.MapLocal, counter.MapRackLocal, counter.SpillFiles, counter.ShuffleBytes}

// differentCounters compares two JSON objects that have counters.
func differentCounters(gotJSON, wantJSON string) (found []string) {
	var got, want struct{ Counters map[string]int64 }
	if json.Unmarshal([]byte(gotJSON), &got) != nil || json.Unmarshal([]byte(wantJSON), &want) != nil {
		return []string{"the counters cannot be read"}
	}
	for _, name := range allKeys(got.Counters, want.Counters) {
		if got.Counters[name] != want.Counters[name] && !slices.Contains(incidental, name) {
			found = append(found, fmt.Sprintf("%s (%d, want %d)", name, got.Counters[name], want.Counters[name]))
		}
	}
	return found
}

func allKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// A reference is an undisturbed run on one machine.
type reference struct {
	result result
	// tasks are in an order in which they can finish.
	tasks []string
}

func runReferences(t *testing.T) map[string]reference {
	references := map[string]reference{}
	for _, job := range []string{plainJob, mapOnlyJob, loopJob, randomJob, wideJob} {
		c := testbed.New(t)
		gates := newGates(t, c)
		writeJob(t, c, job, false)
		c.Env = append(c.Env, "NODE=here")
		c.Must("run", "--slots", "1", "job.toml")
		made := reference{result: readResult(t, c)}
		for _, passed := range gates.log() {
			made.tasks = append(made.tasks, passed.task)
		}
		if len(made.result) < 3 || len(made.tasks) < inputFiles {
			t.Fatalf("%s made %d files in %d tasks", job, len(made.result), len(made.tasks))
		}
		references[job] = made
	}
	return references
}
