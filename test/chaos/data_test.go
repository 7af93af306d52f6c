//go:build chaos && linux

package chaos

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice/internal/data/output"
	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// mapOutputs are the paths of the map output that the executors hold.
func (tr *trial) mapOutputs() []string {
	paths, err := filepath.Glob(tr.Path("data", "*", "sluice-executor", "work", "*.out"))
	must(tr.t, err)
	return paths
}

// holdOneReducer runs a job until all its tasks but one reducer have finished, and returns that one.
func (tr *trial) holdOneReducer(job string) string {
	tr.speculate = false // So that a task that runs again is evidence.
	tr.prepare(job, embedded)
	reducer := tr.anyTask("reduce")
	tr.hold(reducer)
	tr.launch()
	tr.reach(reducer)
	tr.during("the other reducers finished", func() bool {
		steps := tr.status().Steps
		return len(steps) == 1 && steps[0].Reduce.Done == steps[0].Reduce.Total-1
	})
	return reducer
}

// damageSome harms one to three maps' output, or its index.
func (tr *trial) damageSome(damage func(path string) error) {
	paths := tr.mapOutputs()
	if len(paths) != inputFiles {
		tr.t.Fatalf("the executors hold %d map outputs, not %d", len(paths), inputFiles)
	}
	for _, i := range tr.random.Perm(len(paths))[:1+tr.random.IntN(3)] {
		must(tr.t, damage(paths[i]+pick(tr.random, "", "", ".index")))
	}
}

// damageSegments has a reducer start again, and find that some of its input has been harmed.
func (tr *trial) damageSegments(kind string, damage func(path string) error) {
	reducer := tr.holdOneReducer(plainJob)
	tr.damageSome(damage)
	tr.fail(reducer)
	tr.succeed()
	tr.struck(kind, tr.repeated("map") != nil)
}

// corruptSegments cuts a file short, or flips a bit in every partition's part of it.
func corruptSegments(tr *trial) {
	tr.damageSegments("corrupt-segments", func(path string) error {
		data, err := os.ReadFile(path)
		if err != nil || tr.random.IntN(4) == 0 {
			return errors.Join(err, os.Truncate(path, 1))
		}
		stride := len(data) / 16
		for at := tr.random.IntN(stride); at < len(data); at += stride {
			data[at] ^= 1 << tr.random.IntN(8)
		}
		return os.WriteFile(path, data, 0o600)
	})
}

func deleteSegments(tr *trial) { tr.damageSegments("delete-segments", os.Remove) }

// rerunRandomMapper has a map deal its lines differently after some reducers have finished. Unless
// they start again, lines are lost and doubled.
func rerunRandomMapper(tr *trial) {
	reducer := tr.holdOneReducer(randomJob)
	tr.damageSome(os.Remove)
	tr.fail(reducer)
	tr.awaitExit(0)
	tr.settle()
	if got, want := readResult(tr.t, tr.Cluster).sortedLines(), tr.reference.result.sortedLines(); !slices.Equal(got, want) {
		tr.t.Errorf("wrong output: %d lines, which are not the %d of the input", len(got), len(want))
	}
	tr.struck("rerun-random-mapper", tr.repeated("map") != nil && len(tr.repeated("reduce")) > 1)
}

func (r result) sortedLines() (lines []string) {
	for name, content := range r {
		if name != output.ManifestName {
			lines = slices.AppendSeq(lines, strings.Lines(content))
		}
	}
	slices.Sort(lines)
	return lines
}

// cutBetweenExecutors keeps one executor's packets from the others for the whole job, while all
// three stay in touch with the coordinator.
func cutBetweenExecutors(tr *trial) {
	tr.prepare(plainJob, embedded)
	var hosts []*testbed.Host
	for _, i := range tr.random.Perm(len(nodeNames)) {
		hosts = append(hosts, tr.Host(nodeNames[i]))
	}
	cut := hosts[0].Cut(hosts[1:]...)
	tr.launch()
	tr.succeed()
	tr.struck("cut-between-executors", heal(cut))
}

// changeInput changes the files once the job has been planned, and has a map read its file again.
func (tr *trial) changeInput(change func(name, text string)) (mapper string) {
	tr.speculate = false // A back-up attempt could win with what it read before.
	tr.prepare(pick(tr.random, plainJob, mapOnlyJob), embedded)
	mapper = tr.anyTask("map")
	tr.hold(mapper)
	tr.launch()
	tr.reach(mapper)
	for file := range inputFiles {
		change(inputName(file), inputText(file))
	}
	tr.fail(mapper)
	return mapper
}

func appendToInput(tr *trial) {
	mapper := tr.changeInput(func(name, text string) {
		file, err := os.OpenFile(tr.Path(name), os.O_WRONLY|os.O_APPEND, 0)
		must(tr.t, err)
		_, err = file.WriteString(text)
		must(tr.t, errors.Join(err, file.Close()))
	})
	tr.succeed()
	tr.struck("append-to-input", len(tr.arrivals(mapper)) > 1)
}

func replaceInput(tr *trial) {
	tr.changeInput(func(name, text string) {
		tr.Write("new", strings.ReplaceAll(text, "w", "x"))
		must(tr.t, os.Rename(tr.Path("new"), tr.Path(name)))
	})
	tr.failNaming("replace-input", ".txt")
}

func truncateInput(tr *trial) {
	tr.changeInput(func(name, text string) { must(tr.t, os.Truncate(tr.Path(name), tr.random.Int64N(int64(len(text))))) })
	tr.failNaming("truncate-input", ".txt")
}

// fillDisk starts a job with a small disk under the folder, and fills that while the maps are held.
func (tr *trial) fillDisk(folder string) (free func()) {
	const size = 16 << 20
	tr.SmallDisk(folder, size)
	tr.prepare(plainJob, embedded)
	for _, task := range tr.reference.tasks[:inputFiles] {
		tr.hold(task)
	}
	tr.launch()
	tr.during("every executor ran a map", func() bool {
		log := tr.log()
		return !slices.ContainsFunc(nodeNames, func(name string) bool {
			return !slices.ContainsFunc(log, func(a arrival) bool { return a.node == name })
		})
	})
	ballast := filepath.Join(folder, "ballast")
	if err := os.WriteFile(ballast, make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
		tr.t.Fatalf("filling the disk gave %v", err)
	}
	for task := range tr.holds {
		tr.release(task)
	}
	return func() { must(tr.t, os.Remove(ballast)) }
}

const noSpace = "no space left"

func fullExecutorDisk(tr *trial) {
	victim := pick(tr.random, nodeNames...)
	tr.speculate = false
	tr.fillDisk(tr.Data(victim))
	tr.succeed()
	tr.struck("full-executor-disk", tr.repeated("map") != nil || tr.Nodes()[victim] == protocol.Excluded)
}

func fullOutputDisk(tr *trial) {
	free := tr.fillDisk(tr.Path(outputParent))
	tr.awaitExit(1)
	free()
	tr.failNaming("full-output-disk", noSpace)
}

// fullCoordinatorDisk restarts a coordinator that exits, as its service manager would.
func fullCoordinatorDisk(tr *trial) {
	free := tr.fillDisk(tr.Data("first"))
	complained := func() bool { return strings.Contains(strings.ToLower(tr.leader.Stderr()), noSpace) }
	tr.during("the journal found no room", complained)
	tr.linger(3 * time.Second)
	free()
	tr.Await("the job to end", func() bool {
		if !tr.leader.Running() {
			tr.leader.Start()
		}
		return !tr.client.Running()
	})
	tr.succeed()
	tr.struck("full-coordinator-disk", complained())
}

// fewDescriptors runs 1,000 reducers on daemons that may have 256 files open.
func fewDescriptors(tr *trial) {
	tr.prepare(wideJob, embedded)
	for _, daemon := range tr.daemons() {
		daemon.Argv = append([]string{"prlimit", "--nofile=256"}, daemon.Argv...)
	}
	tr.launch()
	tr.succeed()
	tr.struck("few-descriptors", !slices.ContainsFunc(tr.daemons(), func(daemon *testbed.Process) bool {
		limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", daemon.ID()))
		return err != nil || !strings.Contains(strings.Join(strings.Fields(string(limits)), " "), "Max open files 256 256")
	}))
}
