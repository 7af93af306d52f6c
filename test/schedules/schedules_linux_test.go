package schedules

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type job struct{ ID, State, Output string }

// A receiver keeps the jobs that were posted to it, by the last element of their output.
type receiver struct {
	url   string
	mu    sync.Mutex
	posts map[string][]job
}

const secretPath = "/hook-secret"

func newReceiver(t *testing.T) *receiver {
	r := &receiver{posts: map[string][]job{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var posted job
		if err := json.NewDecoder(request.Body).Decode(&posted); err != nil {
			t.Error(err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.posts[filepath.Base(posted.Output)] = append(r.posts[filepath.Base(posted.Output)], posted)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + secretPath
	return r
}

// states gives the states that were posted for each output.
func (r *receiver) states() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	states := map[string]string{}
	for output, posts := range r.posts {
		for _, post := range posts {
			states[output] += post.State
		}
	}
	return states
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func schedules(c *testbed.Cluster) (all []protocol.Schedule) {
	c.Ask(&all, "schedule", "list")
	return all
}

// A schedule for 29 February has a few missed runs to catch up on, and none falls due during the test.
const leapJob = `
name     = "leap"
input    = "in/{{date:%Y}}"
output   = "out/{{date:%Y}}"
mapper   = "sh map.sh"
env      = { YEAR = "{{date:%Y}}", DIR = "{{dir}}" }
timezone = "Europe/Berlin"
notify   = { url_env = "HOOK", on = ["failure", "success"] }
[schedule]
cron     = "15 2 29 2 *"
catch_up = "36500d"
`

func TestEachTimeRunsOnceThoughTheCoordinatorDies(t *testing.T) {
	for name, start := range map[string]func(*testbed.Cluster) (replace func()){
		"restart": func(c *testbed.Cluster) func() {
			only := c.Coordinator("only").Start()
			return func() { only.Kill(); only.Start() }
		},
		"failover": func(c *testbed.Cluster) func() {
			c.NATS(1)[0].Start()
			leader := c.Coordinator("leader", "--lease", "4s").Start()
			return func() { c.Coordinator("standby", "--lease", "4s").Start(); leader.Kill() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, hook := testbed.New(t), newReceiver(t)
			c.Env = []string{"HOOK=" + hook.url}
			replace := start(c)
			c.Executor("a").Start()
			c.AwaitNode("a", protocol.Live)

			want := map[string]string{}
			for year := 2008; time.Date(year, 2, 29, 1, 15, 0, 0, time.UTC).Before(time.Now()); year += 4 {
				if want[fmt.Sprint(year)] = "failed"; year != 2016 { // Whose input is missing.
					want[fmt.Sprint(year)] = "succeeded"
					c.Write(fmt.Sprint("in/", year), "line\n")
				}
			}
			c.Write("job.toml", leapJob)
			c.Write("map.sh", `touch "$DIR/began-$YEAR"; while [ $YEAR = 2012 ] && [ ! -e "$DIR/go" ]; do sleep 0.05; done; sed s/^/$YEAR-/`)
			c.Must("schedule", "add", "job.toml", "--set", "dir="+c.Dir, "--since", "2008-01-01")
			c.Write("map.sh", "exit 1")

			c.Await("the second run", func() bool { return exists(c.Path("began-2012")) })
			replace()
			c.Write("go", "")
			c.Await("every run", func() bool {
				all := schedules(c)
				return len(all) == 1 && all[0].Running == nil && all[0].Queued == 0
			})

			var jobs []job
			c.Ask(&jobs, "jobs")
			got := map[string]string{}
			for _, job := range jobs {
				got[filepath.Base(job.Output)] += job.State
			}
			if !maps.Equal(got, want) || !maps.Equal(hook.states(), want) {
				t.Errorf("ran %v and posted %v, want %v", got, hook.states(), want)
			}
			if part, err := os.ReadFile(c.Path("out/2024/part-00000")); string(part) != "2024-line\n" {
				t.Errorf("a run after the change wrote %q, %v", part, err)
			}
			checkSecretIsKept(t, c.Dir)
		})
	}
}

func checkSecretIsKept(t *testing.T, folder string) {
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() && filepath.Ext(path) != ".toml" {
			// Daemons remove files as they go.
			if content, _ := os.ReadFile(path); strings.Contains(string(content), secretPath) {
				return fmt.Errorf("%s holds the URL", path)
			}
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestScheduleCommands(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	c.Coordinator("main").Start()
	c.Executor("a").Start()
	c.AwaitNode("a", protocol.Live)
	expect := func(code int, want string, args ...string) {
		t.Helper()
		client := c.Client(append([]string{"schedule"}, args...)...).Start()
		if got := client.Wait(); got != code || !strings.Contains(client.Stdout()+client.Stderr(), want) {
			t.Fatalf("schedule %v: exit code %d, want %d and %q:\n%s%s", args, got, code, want, client.Stdout(), client.Stderr())
		}
	}
	const plain = "name = 'leap day'\ninput = 'in'\noutput = 'out/{{date}}'\n"
	c.Write("job.toml", plain)
	expect(2, "[schedule]", "add", "job.toml")
	c.Write("job.toml", plain+"files = 'model-{{date}}'\n[schedule]\ncron = '@daily'")
	expect(2, "make this one a side", "add", "job.toml")
	expect(0, "[]", "list", "--json")

	c.Write("job.toml", plain+"[schedule]\ncron = '0 0 29 2 *'")
	expect(0, "added", "add", "job.toml", "--since", "2000-01-01")
	c.Await("the latest missed run", func() bool { return schedules(c)[0].Last != nil })
	expect(0, "failed", "list")
	expect(0, "paused", "pause", "leap day")
	c.Write("job.toml", plain+"[schedule]\ncron = '30 4 29 2 *'")
	expect(0, "updated", "add", "job.toml")
	if all := schedules(c); len(all) != 1 || !all[0].Paused || all[0].Next != nil || !strings.Contains(all[0].Last.Error, "matches nothing") {
		t.Errorf("after the update: %+v", all)
	}
	expect(0, "-02-29 04:30", "resume", "job.toml")
	expect(0, "removed", "remove", "leap day")
	expect(2, `there is no schedule "leap day"`, "pause", "leap day")
	var jobs []job
	if c.Ask(&jobs, "jobs"); len(jobs) != 1 {
		t.Errorf("ran %+v, want only the latest missed time", jobs)
	}
}

// However a run is made and however it ends, it is posted once.
func TestEveryRunNotifiesOnce(t *testing.T) {
	const settings = "input = 'in/{{date}}'\noutput = 'out/{{date:%d}}'\nnotify = { %s, on = ['failure', 'success'] }\n"
	for _, where := range []string{"local", "cluster"} {
		for _, key := range []string{"url", "url_env"} {
			t.Run(where+" "+key, func(t *testing.T) {
				t.Parallel()
				c, hook := testbed.New(t), newReceiver(t)
				if where == "cluster" {
					c.Coordinator("main").Start()
					c.Executor("a").Start()
					c.AwaitNode("a", protocol.Live)
				}
				c.Env = []string{"HOOK=" + hook.url}
				value := map[string]string{"url": hook.url, "url_env": "HOOK"}[key]
				file := strings.Replace(settings, "%s", fmt.Sprintf("%s = %q", key, value), 1)
				c.Write("job.toml", file)
				c.Write("gated.toml", file+"expect = { output.lines = 0 }")
				c.Write("wrong.toml", file+"maper = 'cat'")
				for _, name := range []string{"in/2026-01-01", "in/2026-01-03", "in/2026-01-04", "in/2026-01-05", "out/03/mine"} {
					c.Write(name, "line\n")
				}
				var codes []int
				for _, args := range [][]string{
					{"run", "job.toml", "--at", "2026-01-01"}, {"run", "job.toml", "--at", "2026-01-02"}, {"run", "job.toml", "--at", "2026-01-03"},
					{"run", "gated.toml", "--at", "2026-01-04"}, {"run", "wrong.toml"},
					{"backfill", "job.toml", "--from", "2026-01-05", "--to", "2026-01-06"},
				} {
					codes = append(codes, c.Client(args...).Start().Wait())
				}
				want := map[string]string{"01": "succeeded", "02": "failed", "03": "failed", "04": "failed", ".": "failed", "05": "succeeded", "06": "failed"}
				if !maps.Equal(hook.states(), want) || !slices.Equal(codes, []int{0, 2, 2, 1, 2, 1}) {
					t.Errorf("exit codes %v; posted %v, want %v", codes, hook.states(), want)
				}
				if where == "local" || key == "url_env" {
					checkSecretIsKept(t, c.Dir)
				}
			})
		}
	}
}

func TestAFailedPostIsAWarning(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	c := testbed.New(t)
	c.Write("in", "line\n")
	c.Write("job.toml", fmt.Sprintf("input = 'in'\noutput = 'out'\nnotify = { url = %q, on = ['success', 'failure'] }", server.URL+secretPath))
	for _, wantCode := range []int{0, 2} {
		run := c.Client("run", "job.toml").Start()
		if code := run.Wait(); code != wantCode || strings.Count(run.Stderr(), "answered 404") != 1 || strings.Contains(run.Stderr(), secretPath) {
			t.Errorf("exit code %d, want %d:\n%s", code, wantCode, run.Stderr())
		}
	}
	if kept := c.Must("status", "last", "--json"); !strings.Contains(kept, "could not notify") {
		t.Errorf("history lacks the warning: %s", kept)
	}
}
