package local_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"sluice/cmd/sluice/local"
	"sluice/executor/machine"
	"sluice/internal/counter"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/protocol"
)

func TestAChangeThatACommandSeesIndirectlyIsNotMissed(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const twoSteps = "[[step]]\nname = 'one'\nmapper = 'MAPPER'\n[[step]]\nname = 'two'\nmapper = 'cat; : steps/b.sh en_stop.txt'"
	inFirstStep := func(mapper string) string { return strings.Replace(twoSteps, "MAPPER", mapper, 1) }
	// Each case's file, or else its job, has "old" turned into "new". HOME is outside the job's folder.
	for name, c := range map[string]struct{ job, file string }{
		"a folder of scripts":   {inFirstStep("cat - steps/*"), "job/steps/b.sh"},
		"a computed name":       {inFirstStep(`l=en; cat - "$l"_stop.txt`), "job/en_stop.txt"},
		"the step's name":       {"name = 'old'\nmapper = 'cat; echo $SLUICE_STEP'", ""},
		"an unshipped mapper":   {"mapper = 'cat; bash HOME/tool.sh'", "tool.sh"},
		"an unshipped reducer":  {"reducer = 'cat; bash ~/tool.sh'", "tool.sh"},
		"an unshipped setup":    {"setup = 'bash \"$HOME/tool.sh\" > made'\nmapper = 'cat - made'", "tool.sh"},
		"an unshipped's import": {"mapper = 'cat; python3 -B HOME/main.py'", "module.py"},
	} {
		t.Run(name, func(t *testing.T) {
			home := &world{T: t, dir: t.TempDir()}
			t.Setenv("HOME", home.dir)
			t.Setenv("SECRET", "")
			for _, file := range []string{"tool.sh", "job/steps/b.sh", "job/en_stop.txt", "job/helper.sh", "job/in/a"} {
				home.write(file, "echo old\n")
			}
			home.write("main.py", "import module")
			home.write("module.py", "print('old')")
			w := &world{T: t, dir: filepath.Join(home.dir, "job"), shape: "\n" + strings.ReplaceAll(c.job, " HOME/", " "+home.dir+"/")}
			run := func(incremental bool) (map[string]string, counter.Set) {
				cluster, err := local.Start(t.Context(), local.Options{Resources: machine.Resources{Slots: 2, Memory: 64 << 20}, Scratch: t.TempDir(), Cache: filepath.Join(home.dir, "cache")})
				check(t, err)
				defer func() { check(t, cluster.Close()) }()
				w.cluster = cluster
				return w.run(mode{incremental: incremental})
			}
			before, _ := run(true)
			if _, counters := run(true); counters[counter.MapReused] != counters[counter.MapTasks] {
				t.Errorf("with nothing changed, the counters are %v", counters)
			}
			if c.file == "" {
				w.shape = strings.ReplaceAll(w.shape, "old", "new")
			} else {
				home.write(c.file, strings.ReplaceAll(home.read(c.file), "old", "new"))
			}
			got, _ := run(true)
			if want, _ := run(false); !maps.Equal(got, want) || maps.Equal(got, before) {
				t.Errorf("the first run gave %q, the rerun %q and a fresh one %q", before, got, want)
			}
		})
	}
}

func TestACacheThatIsTooSmallForAJobIsNamed(t *testing.T) {
	w := &world{T: t, dir: t.TempDir()}
	for n := range 12 {
		w.write(fmt.Sprintf("in/%02d", n), fmt.Sprintf("line 1 of file %d\n", n))
	}
	w.write("job.toml", "input = 'in'\noutput = 'out'\nif_exists = 'replace'\nreducer = 'wc -l'\nincremental = true")
	cluster, err := local.Start(t.Context(), local.Options{Resources: machine.Resources{Slots: 1, Memory: 64 << 20}, Scratch: t.TempDir(), Cache: t.TempDir(), CacheSize: 32 << 10})
	check(t, err)
	defer func() { check(t, cluster.Close()) }()
	var warnings []string
	for range 2 {
		w.disguise("in/00")
		job, files, err := jobfile.Compile(filepath.Join(w.dir, "job.toml"), jobfile.Overrides{})
		check(t, err)
		id, err := cluster.Client().Submit(t.Context(), job, files)
		check(t, err)
		warnings = expectEnd(t, cluster.Client(), id, protocol.Succeeded).Warnings
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], "raise --cache-size") || w.read("out/part-00000") != "12\n" {
		t.Errorf("the rerun gave %q, and warned %q", w.read("out/part-00000"), warnings)
	}
}
