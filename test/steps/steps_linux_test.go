package steps

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// job adds each key's step to its total for five rounds, and then sorts the totals into folders.
// Its commands note each run under NOTES, and the third round waits for the file called go.
const job = `
input  = "totals"
output = "out"
env    = { NOTES = %q }

[[step]]
name     = "add"
reducers = 2
side     = { bonus = "bonus" }
reducer  = '''
echo $SLUICE_ROUND | tee $SLUICE_OUTPUT_DIR/$SLUICE_ROUND.$SLUICE_TASK >> $NOTES/rounds
until test $SLUICE_ROUND != 3 -o -e $NOTES/go; do sleep 0.02; done
awk -v bonus=$(cat bonus/*) '$1 != key { key = $1; total = $2; next } { print key "\t" total + $2 + bonus }'
'''
repeat   = { max = 5 }
publish  = "totals"

[[step.source]]

[[step.source]]
input  = "steps"
mapper = "cat; echo mapped | tee $(mktemp -p $SLUICE_OUTPUT_DIR steady.XXXX) >> $NOTES/steady"

[[step]]
name        = "sort"
mapper      = '''awk '{ print "all\t" $2 }' '''
sort        = "-k2,2nr"
total_order = true
reducers    = 3
output_by_first_field = true
`

func read(pattern string) (text string) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		text += string(content)
	}
	return text
}

// start runs the job up to its third round, and gives what it should make.
func start(c *testbed.Cluster) (client *testbed.Process, want string) {
	var totals, steps string
	for key := range 200 {
		totals, steps = totals+fmt.Sprintf("k%d\t7\n", key), steps+fmt.Sprintf("k%d\t%d\n", key, key)
		want = fmt.Sprintln(7+5*(key+100)) + want
	}
	c.Write("totals", totals)
	c.Write("steps", steps)
	c.Write("bonus", "100\n")
	c.Write("job.toml", fmt.Sprintf(job, c.Dir))
	client = c.Client("run", "job.toml").Start()
	c.Await("the third round", func() bool { return strings.Contains(read(c.Path("rounds")), "3") })
	return client, want
}

func finish(t *testing.T, c *testbed.Cluster, client *testbed.Process, want string) {
	t.Helper()
	c.Write("go", "")
	if code := client.Wait(); code != 0 {
		t.Fatalf("exit code %d: %s", code, client.Stderr())
	}
	if got := read(c.Path("out", "all", "part-*")); got != want {
		t.Errorf("the output is\n%s\nwant\n%s", got, want)
	}
	if got := read(c.Path("out", "*.reduce-*")) + read(c.Path("out", "steady.*")); got != "1\n1\n2\n2\n3\n3\n4\n4\n5\n5\nmapped\n" {
		t.Errorf("the tasks' files hold %q", got)
	}
	if got := strings.Count(read(c.Path("out", "totals", "part-*")), "\n"); got != 200 {
		t.Errorf("the published step has %d lines", got)
	}
	rounds := strings.Fields(read(c.Path("rounds")))
	if len(rounds) < 10 || !slices.IsSorted(rounds) {
		t.Errorf("the reducers ran in the rounds %v", rounds)
	}
}

func TestARestartedCoordinatorResumesTheRound(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	coordinator := c.Coordinator("main").Start()
	c.Executor("a", "--slots", "2").Start()
	c.Executor("b", "--slots", "2").Start()
	c.AwaitNode("a", protocol.Live)
	c.AwaitNode("b", protocol.Live)
	client, want := start(c)
	for range 2 { // The second restart reads the snapshot that the first one wrote.
		coordinator.Kill()
		coordinator.Start()
		c.AwaitNode("a", protocol.Live)
	}
	finish(t, c, client, want)
	if got := read(c.Path("steady")); got != "mapped\n" {
		t.Errorf("the steady source's mapper noted %q", got)
	}
	c.Await("the copies of sides to go", func() bool {
		left, _ := filepath.Glob(filepath.Join(c.Data("*"), "work", "_side-*"))
		return len(left) == 0
	})
}

func TestASteadySourceIsMappedAgainIfItsOutputIsLost(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	c.Coordinator("main").Start()
	executor := c.Executor("a", "--slots", "2").Start()
	c.AwaitNode("a", protocol.Live)
	client, want := start(c)
	executor.Kill()
	executor.Start()
	finish(t, c, client, want)
	if got := read(c.Path("steady")); got != "mapped\nmapped\n" {
		t.Errorf("the steady source's mapper noted %q", got)
	}
}
