package watch

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/protocol"
	"sluice/internal/storage/storagetest"
)

func TestUpdateAndKeepOutputsOnAClusterThatWritesToS3(t *testing.T) {
	bucket := storagetest.NewFakeS3(t, storagetest.Quirks{})
	s := newSite(t, "")
	s.Write("job.toml", fmt.Sprintf(`
input        = "log"
output       = "s3://%s/days/{{date}}"
if_exists    = "update"
keep_outputs = "2d"
env          = { NOTES = %q }
mapper       = "cat"
reducer      = 'echo >> "$NOTES/started"; echo > "$NOTES/gate"; cat'
`, bucket.Bucket, s.Path("notes")))
	s.Write("log", "a\n")
	s.Write("notes/started", "")
	s.must(syscall.Mkfifo(s.Path("notes/gate"), 0o600))
	s.Env = bucket.Env
	coordinator := s.Coordinator("main").Start()
	s.Executor("a", "--slots", "1").Start()
	s.AwaitNode("a", protocol.Live)

	// What the map read is recorded although its coordinator dies before the commit.
	first := s.Client("run", "job.toml", "--at", "2020-01-01").Start()
	s.Await("the reducer", func() bool { info, err := os.Stat(s.Path("notes/started")); return err == nil && info.Size() > 0 })
	coordinator.Kill()
	coordinator.Start()
	gate, err := os.OpenFile(s.Path("notes/gate"), os.O_RDWR, 0)
	s.must(err)
	defer func() { s.must(gate.Close()) }()
	if code := first.Wait(); code != 0 {
		t.Fatalf("exit code %d: %s", code, first.Stderr())
	}

	// This executor's HOME differs, so a listing that runs there has to ask the other.
	other := s.Executor("b", "--slots", "4")
	other.Env = append(other.Env, "HOME="+s.Path("notes"))
	other.Start()
	s.AwaitNode("b", protocol.Live)
	run := func(day, want string) (removed []string) {
		var status struct {
			State   string
			Removed []string
		}
		s.must(json.Unmarshal([]byte(s.Must("run", "job.toml", "--json", "--at", day)), &status))
		if status.State != want {
			t.Fatalf("the run for %s %s", day, status.State)
		}
		return status.Removed
	}
	run("2020-01-01", "skipped")
	run("2020-01-01", "skipped")
	s.appendTo("log", "b\n")
	run("2020-01-01", "succeeded")
	if removed := run("2020-01-03", "succeeded"); len(removed) != 1 {
		t.Errorf("removed %q", removed)
	}
	objects, _ := bucket.Contents()
	for key := range objects {
		if !strings.HasPrefix(key, "days/2020-01-03/") {
			t.Errorf("%s is left", key)
		}
	}
}
