//go:build launch

package ssh

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.MainIsolated(m) }

// A site is a launching machine with its SSH hosts.
type site struct {
	*testing.T
	*testbed.Cluster
	ssh   *testbed.SSH
	hosts []*testbed.SSHHost
}

// newSite starts a host for each name.
func newSite(t *testing.T, names ...string) *site {
	t.Parallel()
	c := testbed.NewSeparated(t)
	s := &site{T: t, Cluster: c, ssh: c.SSH()}
	for _, name := range names {
		s.add(name).Start()
	}
	return s
}

func (s *site) add(name string, shared ...string) *testbed.SSHHost {
	host := s.ssh.Host(name, shared...)
	s.hosts = append(s.hosts, host)
	return host
}

// status is what the tests need of --json.
type status struct {
	ID, State string
	Warnings  []string
	Counters  map[string]int64
	Steps     []struct{ Map struct{ Done int } }
}

// run runs a job that must succeed.
func (s *site) run(args ...string) status {
	s.Helper()
	return s.decode(s.Must(append([]string{"run", "--json"}, args...)...))
}

func (s *site) decode(text string) (decoded status) {
	s.Helper()
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		s.Fatalf("%v in %q", err, text)
	}
	return decoded
}

// wantEnd checks a command's exit code, and that its stderr has each of the texts.
func (s *site) wantEnd(command *testbed.Process, code int, texts ...string) {
	s.Helper()
	if got := command.Wait(); got != code {
		s.Fatalf("exit code %d, want %d", got, code)
	}
	for _, text := range texts {
		if !strings.Contains(command.Stderr(), text) {
			s.Errorf("stderr lacks %q", text)
		}
	}
}

// filesIn returns the content of each file below a path, by its relative name.
func filesIn(root string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // What cannot be read is missing from the result.
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(path)
			files[strings.TrimPrefix(path, root)] = string(content)
		}
		return nil
	})
	return files
}

func matches(host *testbed.SSHHost, pattern string) []string {
	found, _ := filepath.Glob(host.Path(pattern)) // The patterns are well formed.
	return found
}

const (
	copiesPattern      = testbed.MachineHome + "/.cache/sluice/bin/*"
	checkpointsPattern = testbed.MachineHome + "/.cache/sluice/results/progress/*"
)

// awaitClean waits until no host has a process or a scratch folder.
func (s *site) awaitClean() {
	s.Helper()
	for _, host := range s.hosts {
		s.Await("the processes on "+host.Name+" to end", func() bool { return len(host.Leftovers()) == 0 })
		if left := slices.Concat(matches(host, "/tmp/sluice-run-*"), matches(host, "/var/tmp/sluice-run-*")); len(left) > 0 {
			s.Errorf("%s still has %q", host.Name, left)
		}
	}
}

// gatedJob has a map for each number in its input. Each appends its number to /tmp/ran on its host. The maps above 6 first
// wait there for /tmp/go, with a child that has left their process group.
const gatedJob = `
input = "numbers"
output = "out"
lines_per_task = 1
speculate = false
attempts = 1
mapper = '''
read -r n
n=${n#0}
if [ "$n" -gt 6 ]; then
	setsid sleep 1000 >/dev/null 2>&1 &
	echo "at the gate with $n" >&2
	echo "$n" >>/tmp/waiting
	until [ -e /tmp/go ]; do sleep 0.05; done
	bash /tmp/go
	kill $!
fi
echo "$n" >>/tmp/ran
printf 'a\t%d\nb\t%d\nc\t1\n' "$n" "$((n * n))"
'''
reducer = "builtin:sum"
reducers = 3
`

// startGated starts gatedJob with one slot on each host, and waits until each host is at the gate.
func (s *site) startGated(hosts string, args ...string) *testbed.Process {
	s.Helper()
	s.Write("job.toml", gatedJob)
	s.Write("numbers", "01\n02\n03\n04\n05\n06\n07\n08\n09\n10\n11\n12\n") // Maps of equal size start in order.
	run := s.Client(append([]string{"run", "job.toml", "--ssh", hosts, "--slots", "1"}, args...)...).Start()
	s.Await("each host to be at the gate", func() bool {
		if !run.Running() {
			s.Fatal("the run ended early")
		}
		return !slices.ContainsFunc(s.hosts, func(host *testbed.SSHHost) bool { return len(matches(host, "/tmp/waiting")) == 0 })
	})
	s.Await("the maps that have run to be reported", func() bool {
		var now status
		return s.Ask(&now, "status", "last") && len(now.Steps) > 0 && now.Steps[0].Map.Done == len(s.ran())
	})
	return run
}

// openGate makes the waiting maps run a script, and go on.
func (s *site) openGate(script string) {
	for _, host := range s.hosts {
		host.Write("/tmp/go.new", script)
		host.Must("mv", "/tmp/go.new", "/tmp/go")
	}
}

func (s *site) wantGatedResult() {
	s.Helper()
	var lines []string
	for name, content := range filesIn(s.Path("out")) {
		if strings.HasPrefix(name, "/part-") {
			lines = slices.AppendSeq(lines, strings.Lines(content))
		}
	}
	if got := fmt.Sprintf("%q", slices.Sorted(slices.Values(lines))); got != `["a\t78\n" "b\t650\n" "c\t12\n"]` {
		s.Errorf("the output is %s", got)
	}
}

// ran returns the number of each map of gatedJob that has run to its end.
func (s *site) ran() (numbers []string) {
	for _, host := range s.hosts {
		text, _ := os.ReadFile(host.Path("/tmp/ran")) // A host that has run nothing has no file.
		numbers = append(numbers, strings.Fields(string(text))...)
	}
	return numbers
}
