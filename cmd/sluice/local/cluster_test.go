package local_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"sluice/coordinator"
	"sluice/coordinator/journal"
	"sluice/executor"
	"sluice/executor/machine"
	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/client"
	"sluice/internal/counter"
	"sluice/internal/protocol"
)

// A cluster has the parts of a local run, with several executors that shuffle over HTTP.
type cluster struct {
	client *client.Client
	dirs   []string
	// stop closes an executor.
	stop []func()
}

// startCluster starts executors of one slot each, and only then their coordinator.
func startCluster(t *testing.T, executors int) *cluster {
	server, err := bus.StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	blobs := blob.Folder(t.TempDir())
	connect := func() *bus.Conn {
		conn, err := server.Connect(blobs)
		check(t, err)
		t.Cleanup(conn.Close)
		return conn
	}

	c := &cluster{client: client.New(connect(), client.Options{})}
	for i := range executors {
		dir := t.TempDir()
		web := httptest.NewUnstartedServer(nil)
		e, err := executor.Start(executor.Options{
			Bus: connect(), Name: fmt.Sprintf("node %d.*", i), Dirs: []string{dir}, LogDir: t.TempDir(),
			Resources: machine.Resources{Slots: 1, Memory: 32 << 20}, Address: "http://" + web.Listener.Addr().String(), Token: "secret",
		})
		check(t, err)
		web.Config.Handler = e.Handler()
		web.Start()
		c.dirs, c.stop = append(c.dirs, dir), append(c.stop, sync.OnceFunc(func() { web.Close(); check(t, e.Close()) }))
		t.Cleanup(c.stop[i])
	}
	leader, err := coordinator.Start(t.Context(), coordinator.Options{Bus: connect(), Journal: journal.None{}, History: coordinator.NoHistory{}})
	check(t, err)
	t.Cleanup(func() { check(t, leader.Abort()) })
	return c
}

func (c *cluster) awaitStep(t *testing.T, id string, reached func(protocol.StepStatus) bool) {
	t.Helper()
	await(t, "the job to get far enough", func() bool {
		status, err := c.client.Status(t.Context(), id)
		check(t, err)
		if status.State.Ended() {
			t.Fatalf("the job ended: %+v", status.Error)
		}
		return reached(status.Steps[0])
	})
}

// files counts the files that the executors hold.
func (c *cluster) files() (n int) {
	for _, dir := range c.dirs {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !strings.Contains(path, "/sluice-shims-") {
				n++
			}
			return nil
		})
	}
	return n
}

// randomTexts repeat keys across files, so that the order within a key shows.
func randomTexts(files int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, files)
	for i := range texts {
		var text strings.Builder
		for line := range 1000 {
			fmt.Fprintf(&text, "key%d\t%d.%d\n", random.IntN(300), i, line)
		}
		texts[i] = text.String()
	}
	return texts
}

func runAlone(t *testing.T, texts []string) ([]string, counter.Set) {
	c, job := start(t, t.TempDir()).Client(), newJob(t, "cat", 3, texts...)
	status := expectEnd(t, c, submit(t, c, job), protocol.Succeeded)
	return parts(t, job), status.Counters
}

func TestThreeExecutorsGiveTheSameBytesAsOne(t *testing.T) {
	texts := randomTexts(8)
	want, _ := runAlone(t, texts)

	c, job := startCluster(t, 3), newJob(t, waitForGate+"; cat", 3, texts...)
	id := submit(t, c.client, job)
	c.awaitStep(t, id, func(step protocol.StepStatus) bool { return step.Map.Running == 3 })
	openGate(t, job)
	expectEnd(t, c.client, id, protocol.Succeeded)
	expectParts(t, job, want...)
	await(t, "the map output to be dropped", func() bool { return c.files() == 0 })
}

func TestExecutorsStoppedMidJob(t *testing.T) {
	texts := randomTexts(8)
	want, wantCounters := runAlone(t, texts)

	c, job := startCluster(t, 3), newJob(t, `if [ "$SLUICE_TASK" = map-00000 ]; then `+waitForGate+"; fi; cat", 3, texts...)
	job.Attempts = 1
	id := submit(t, c.client, job)
	c.awaitStep(t, id, func(step protocol.StepStatus) bool { return step.Map.Done == 7 && step.Copy.Running == 3 })
	c.stop[0]()
	c.stop[1]()
	openGate(t, job)

	status := expectEnd(t, c.client, id, protocol.Succeeded)
	expectParts(t, job, want...)
	if !maps.Equal(status.Counters, wantCounters) || status.Steps[0].Retries == 0 {
		t.Errorf("after %d retries the counters are\n%v, want\n%v", status.Steps[0].Retries, status.Counters, wantCounters)
	}
}

// The mapper tags its lines with the attempt, so a rerun differs. No part may have the old tag
// while another has the new.
func TestARerunThatDiffersReplacesAllOfItsOutput(t *testing.T) {
	mapper := `if [ "$SLUICE_TASK" = map-00000 ]; then ` + waitForGate + `; fi; sed "s/\t.*/\t$SLUICE_TASK $SLUICE_ATTEMPT/"`
	c, job := startCluster(t, 3), newJob(t, mapper, 3, randomTexts(6)...)
	id := submit(t, c.client, job)
	c.awaitStep(t, id, func(step protocol.StepStatus) bool { return step.Map.Done == 5 && step.Copy.Progress > 0.8 })
	c.stop[0]()
	c.stop[1]()
	openGate(t, job)
	expectEnd(t, c.client, id, protocol.Succeeded)

	tags := map[string]bool{}
	for line := range strings.Lines(strings.Join(parts(t, job), "")) {
		_, tag, _ := strings.Cut(line, "\t")
		tags[tag] = true
	}
	if len(tags) != 6 {
		t.Errorf("six maps left the tags %q", slices.Sorted(maps.Keys(tags)))
	}
}
