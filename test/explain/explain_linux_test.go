package explain

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const job = `
input  = "in"
output = "out"

[[step]]
name           = "parse"
mapper         = "awk '/bad/ { exit 1 } 1'"
lines_per_task = 2
skip_bad_lines = 2

[[step]]
name     = "count"
reducers = 1
reducer  = "sh count.sh"
`

func TestSkipBlameAndReplayOnACluster(t *testing.T) {
	c := testbed.New(t)
	c.Coordinator("coordinator").Start()
	for _, name := range []string{"a", "b"} {
		c.Executor(name, "--slots", "2").Start()
		c.AwaitNode(name, protocol.Live)
	}
	c.Write("in", "x\nbad 1\ny\nx\nbad 2\nz\n")
	c.Write("job.toml", job)
	c.Write("count.sh", `uniq -c | awk '{ print $2, $1 } $2 == "y" { exit 1 }'`)
	if shown := c.Must("plan", c.Path("job.toml")); !strings.Contains(shown, "on 4 slots") {
		t.Errorf("the plan is not for the cluster's slots:\n%s", shown)
	}

	run := c.Client("run", c.Path("job.toml")).Start()
	code, told := run.Wait(), run.Stderr()
	next := regexp.MustCompile(`next +sluice (replay \w+ reduce-00000 --step count)`).FindStringSubmatch(told)
	if code != 1 || !strings.Contains(told, `key "y":`) || next == nil {
		t.Fatalf("exit code %d:\n%s", code, told)
	}

	c.Write("count.sh", "uniq")
	replay := c.Client(strings.Fields(next[1])...).Start()
	if code := replay.Wait(); code != 1 || replay.Stdout() != "x 2\ny 1\n" {
		t.Errorf("replay: exit code %d:\n%s%s", code, replay.Stdout(), replay.Stderr())
	}

	c.Must("run", c.Path("job.toml"))
	for name, want := range map[string]string{
		"part-00000": "x\ny\nz\n", "_skipped/step-parse.map-00000": "in\t2\tbad 1\n", "_skipped/step-parse.map-00002": "in\t5\tbad 2\n",
	} {
		if text, err := os.ReadFile(c.Path("out", name)); string(text) != want {
			t.Errorf("%s holds %q, want %q: %v", name, text, want, err)
		}
	}
}
