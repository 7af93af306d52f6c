//go:build launch

package slurm

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.MainIsolated(m) }

// A site is a Slurm cluster: a login machine that also runs slurmctld and munged, and nodes n1, n2 and so on. They all
// see the folder shared, and each has its own /tmp and home folder.
type site struct {
	*testbed.Cluster
	t      *testing.T
	shared string
	login  *testbed.Machine
	nodes  []*testbed.Machine
}

// slurmConf tracks processes by their parents, since tests may not make cgroups. config_overrides lets a node claim
// processors and memory that it does not have.
const slurmConf = `ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=SHARED/slurm/munge,cred_expire=5
StateSaveLocation=/run
SlurmdSpoolDir=/run
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=sched_min_interval=0,batch_sched_delay=0,sched_interval=1
MessageTimeout=60
MailProg=/bin/true
GresTypes=gpu
PartitionName=all Nodes=ALL Default=YES
`

// newSite starts Slurm, with a node for each description, such as "CPUs=2 RealMemory=1000 Gres=gpu:2".
func newSite(t *testing.T, nodes ...string) *site {
	t.Parallel()
	s := &site{Cluster: testbed.NewSeparated(t), t: t}
	s.shared = s.Path("shared")
	conf, devices := strings.ReplaceAll(slurmConf, "SHARED", s.shared), ""
	for i, node := range nodes {
		conf += fmt.Sprintf("NodeName=n%d %s\n", i+1, node)
		if strings.Contains(node, "gpu:2") {
			devices += fmt.Sprintf("NodeName=n%d Name=gpu File=/run/gpu[0-1]\n", i+1)
		}
	}
	s.write("slurm/slurm.conf", conf)
	s.write("slurm/gres.conf", devices)
	s.write("slurm/key", rand.Text()+rand.Text())
	s.Env = append(s.Env, "SLURM_CONF="+s.at("slurm/slurm.conf"), "PATH="+s.at("bin")+":/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME="+testbed.MachineHome, "SLUICE_TOKEN=", "SLUICE_CLUSTER=")
	s.write("bin/.keep", "")
	s.login = s.Machine("login", s.shared)
	s.Host("client").Must("cp", "-R", s.Binary(), must(filepath.Abs("../../../packaging/slurm"))(t)+"/.", s.at("bin"))
	for i := range nodes {
		s.nodes = append(s.nodes, s.Machine(fmt.Sprint("n", i+1), s.shared))
	}

	s.login.Command("munged", "munged", "--foreground", "--force", "--key-file="+s.at("slurm/key"), "--socket="+s.at("slurm/munge"),
		"--pid-file=/run/munged.pid", "--seed-file=/run/munged.seed").Start()
	s.Await("munged to listen", func() bool { return s.exists("slurm/munge") })
	controller := s.login.Command("slurmctld", "slurmctld", "-D").Start()
	s.Await("slurmctld to lead", func() bool { return strings.Contains(controller.Stderr(), "Running as primary controller") })
	for _, node := range s.nodes {
		node.Must("sh", "-ec", "mknod /run/gpu0 c 1 3; mknod /run/gpu1 c 1 5")
		node.Command("slurmd-"+node.Name, "slurmd", "-D").Start()
	}
	s.Await("the nodes to register", func() bool { return s.slurm("sinfo --noheader --format=%t:%D") == fmt.Sprint("idle:", len(nodes)) })
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the jobs printed:\n%s", s.read("log"))
		}
	})
	return s
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (s *site) at(name string) string { return filepath.Join(s.shared, name) }

func (s *site) write(name, text string) { s.Write(filepath.Join("shared", name), text) }

// read returns nothing for a file that is not there.
func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.at(name))
	return string(text)
}

func (s *site) exists(pattern string) bool { return len(s.glob(pattern)) > 0 }

func (s *site) glob(pattern string) []string { return must(filepath.Glob(s.at(pattern)))(s.t) }

// lines returns the sorted lines of the files that match a pattern.
func (s *site) lines(pattern string) (lines []string) {
	for _, path := range s.glob(pattern) {
		for line := range strings.Lines(string(must(os.ReadFile(path))(s.t))) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	slices.Sort(lines)
	return lines
}

func (s *site) wantLines(pattern string, want ...string) {
	s.t.Helper()
	if got := s.lines(pattern); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("%s holds %q, want %q", pattern, got, want)
	}
}

// slurm runs a shell command in the shared folder on the login machine, and returns its stdout.
func (s *site) slurm(script string) string {
	s.t.Helper()
	return s.login.Must(slices.Concat([]string{"env", "-i", "-C", s.shared}, s.Env, []string{"bash", "-ec", script})...)
}

// submit calls sbatch, and returns the job's ID. All jobs print to the file log.
func (s *site) submit(arguments string) string {
	s.t.Helper()
	return s.slurm("sbatch --parsable --output=log --open-mode=append " + arguments)
}

// submitScript submits a batch script, after sbatch's options.
func (s *site) submitScript(options, script string) string {
	s.t.Helper()
	s.write("script", "#!/bin/bash -e\n"+script)
	return s.submit(options + " script")
}

// state returns a job's state. For an array it returns the different states of its tasks.
func (s *site) state(job string) string {
	return s.slurm("squeue --noheader --states=all --format=%T --jobs=" + job + " | sort -u")
}

func (s *site) hasEnded(job string) bool {
	return s.slurm("squeue --noheader --format=%T --jobs="+job) == "" || slices.Contains([]string{"COMPLETED", "FAILED", "CANCELLED"}, s.state(job))
}

// awaitIn waits for a condition, and fails at once if a job ends first.
func (s *site) awaitIn(job, what string, condition func() bool) {
	s.t.Helper()
	s.Await(what, func() bool {
		ended := s.hasEnded(job)
		if condition() {
			return true
		} else if ended {
			s.t.Fatalf("job %s is %s, and the test waits for %s", job, s.state(job), what)
		}
		return false
	})
}

func (s *site) awaitEnd(job, want string) {
	s.t.Helper()
	s.Await("job "+job+" to end", func() bool { return s.hasEnded(job) })
	if state := s.state(job); state != want {
		s.t.Fatalf("job %s is %s, want %s", job, state, want)
	}
}

// wantNothingLeft waits until the nodes run only slurmd, and checks that they keep no working files.
func (s *site) wantNothingLeft(nodes ...*testbed.Machine) {
	s.t.Helper()
	for _, node := range nodes {
		s.Await("only slurmd to be left on "+node.Name, func() bool { return len(node.Processes()) == 1 })
		// A user's runs share one folder for links, which stays.
		if left := node.Must("find", "/tmp", "-path", "/tmp/sluice*", "!", "-path", "/tmp/sluice-0"); left != "" {
			s.t.Errorf("%s keeps %q", node.Name, left)
		}
	}
}
